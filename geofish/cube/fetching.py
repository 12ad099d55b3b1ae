"""A variable from a service: planned without the network, then fetched and reduced step by step."""

from dataclasses import replace
from functools import cached_property, partial
from pathlib import Path
from typing import Any

import dask.array as da
import numpy as np
import xarray as xr

from geofish.core.axes import coordinate
from geofish.core.cache import cache_folder, in_turn
from geofish.core.errors import (
    InputError,
    ServiceError,
    StoreError,
    require_choice,
    without_secrets,
)
from geofish.core.files import code_digest, digest, output_stamp
from geofish.core.grid import Grid
from geofish.core.period import FIRST_YEAR, LAST_YEAR, Period, parse_when
from geofish.core.quantities import QUANTITIES, identify_quantity
from geofish.core.steps import (
    Spans,
    all_seasons,
    format_time,
    step_attributes,
    step_seconds,
    time_step,
)
from geofish.cube.cutting import WAY_OUT, cut_source, source_spans
from geofish.cube.from_profiles import gridded_profiles
from geofish.cube.reducing import Parts, empty_map_error, on_grid, over_steps, refusing_empty_maps
from geofish.cube.series_cache import SeriesCache
from geofish.cube.specs import VariableSpec, require_named_years
from geofish.sources.catalog import TIMELESS
from geofish.sources.services.registry import service_of
from geofish.sources.services.request import USUAL_DEGREES, Request
from geofish.sources.services.transfer import AbsentError
from geofish.sources.source import Source
from geofish.spatial.regridding import grid_coordinates
from geofish.spatial.weights import time_weights

DEEPEST_OCEAN = 11_000.0


class RemoteVariable:
    """Only what the cube needs is read, and only its reduced steps are kept."""

    def __init__(self, spec: VariableSpec, grid: Grid, period: Period) -> None:
        assert spec.entry is not None
        self.spec, self.entry, self.grid, self.period = spec, spec.entry, grid, period
        require_named_years(spec)
        self.window, self.service = spec.window(period), service_of(spec.entry)
        self.step = self._own_step()
        self.is_series = self.step not in TIMELESS
        self._require_within_dates()
        # The name, and what is done to the finished series, do not change a step.
        made = replace(
            spec, name="", derive=tuple(spec.steps("column", "map")), climatology=False, entry=None
        )
        ids = [
            (r.id, r.variable.name, r.variable.request, r.options)
            for r in self.requests(self.window.spans)
        ]
        code = code_digest("core", "spatial", "sources", "tables", "cube")
        key = digest(
            code,
            made,
            ids,
            self.entry.part,
            self.entry.base,
            self.entry.gaps,
            grid,
            self.window.step,
            period.step == "day",
        )
        self.cache = SeriesCache(cache_folder("series", key))

    @cached_property
    def labels(self) -> list[str]:
        if not self.is_series:
            return [self.step]
        return [format_time(start, self.window.step) for start in self.window.spans.starts]

    def lacking(self) -> np.ndarray:
        """The numbers of the steps that the cache does not hold."""
        return np.flatnonzero([file is None for file in self._files()])

    def requests(self, steps: Spans) -> list[Request]:
        spec = self.spec
        box = spec.box(self.grid).widened((spec.margin + 1) * (self.entry.degrees or 0))
        periods = _union([steps, *(years.spans for years in spec.references)])
        is_run = self.entry.service == "cmip6"
        requests = []
        for name in spec.inputs:
            variable, options = self.entry.variables[name], spec.options_of(name)
            levels = variable.levels or self.entry.levels
            if isinstance(spec.depth, int | float):
                levels = min(levels, 2 if spec.depth else 1)
            select = dict(options.select or {}) if is_run else {}
            step = None if self.step == "climatology" else self.step
            options = replace(options, step=step, select=None if is_run else options.select)
            requests.append(
                Request(
                    str(spec.source),
                    self.entry,
                    variable,
                    self.step,
                    options,
                    box,
                    periods,
                    levels,
                    spec.partial,
                    select,
                )
            )
        return requests

    def pending(self) -> list[Request]:
        lacking = self.lacking()
        return self.requests(self._spans(lacking)) if lacking.size else []

    def preview(self) -> Parts:
        """What the variable will be like, from the catalog alone. This checks every key."""
        steps = self.window.spans
        if self.entry.service == "argo":
            return gridded_profiles([], self.spec, self.grid, steps, self.window.step)
        fields = [
            self._described(name, request)
            for name, request in zip(self.spec.inputs, self.requests(steps), strict=True)
        ]
        quick = replace(self.spec, regrid="nearest")
        return self._labelled(
            over_steps(
                on_grid(fields, quick, self.grid, self.period), self.spec, steps, self.window.step
            ),
            "",
        )

    def fetch(self) -> tuple[Parts, list[str]]:
        """Fill the cache; gives the stored series, and a stamp for each of its files."""
        with in_turn(self.cache.folder):
            # A new version of the dataset empties the cache, so one more round fetches the rest.
            for _ in range(2):
                if (lacking := self.lacking()).size:
                    self._fetch(lacking)
            files = self._files()
            if None in files:
                raise StoreError(
                    f"The steps of '{self.spec.source}' keep changing. Run the command again."
                )
        coords = {
            "time": coordinate("time", self.window.spans.starts, step=self.window.step),
            **grid_coordinates(self.grid),
        }
        held = [file for file in files if file]
        return self.cache.parts(held, coords), [output_stamp([file]) for file in held]

    def _fetch(self, lacking: np.ndarray) -> None:
        spec, steps, step = self.spec, self._spans(lacking), self.window.step
        requests, labels = self.requests(steps), [self.labels[number] for number in lacking]
        is_complete = np.ones(len(labels), bool)
        if self.entry.service == "argo":
            files = self.service.open_request(requests[0])
            parts, version = gridded_profiles(files, spec, self.grid, steps, step), ""
        else:
            sources = self._opened(requests, steps)
            if sources is None:
                self.cache.store_empty(labels, self._stored_like())
                return
            version = "; ".join(dict.fromkeys(s.attrs.get("source_version", "") for s in sources))
            self.cache.keep_only(version)
            sources = [
                cut_source(s, spec, self.grid, steps if self.is_series else None, step)
                for s in sources
            ]
            has_reference = all(_covered(sources, years.spans).all() for years in spec.references)
            if self.is_series:
                is_complete = _covered(sources, steps) & has_reference
            keep = partial(self._kept, is_final=has_reference)
            parts = on_grid([s.field() for s in sources], spec, self.grid, self.period, keep)
            parts = over_steps(self._checked(parts), spec, steps, step)
        self.cache.describe(self._labelled(parts, version), version)
        may_be_empty = spec.partial or spec.step_named("fill_gaps") or spec.climatology

        def is_final(number: int, values: np.ndarray) -> bool:
            is_empty = np.isnan(values).all()
            if is_empty and not may_be_empty:
                raise empty_map_error(spec.name, f" in {labels[number]}" if self.is_series else "")
            return bool(is_complete[number] and not is_empty)

        self.cache.store(f"Fetching {spec.name}", parts, labels, is_final)

    def _opened(self, requests: list[Request], steps: Spans) -> list[Source] | None:
        """None if a `partial` series has some steps already, and the service none of the others."""
        may_lack = self.spec.partial and self.is_series and len(steps.starts) < len(self.labels)
        try:
            sources = [self.service.open_request(request) for request in requests]
        except AbsentError:
            if may_lack:
                return None
            raise
        except InputError as error:
            hint = "give the dataset's true step in its catalog, as in `id: {day: ...}`"
            raise type(error)(str(error).replace("state the true `step`", hint)) from None
        for source in sources:
            if ("time" in source.coords) != self.is_series:
                kind = "a series" if "time" in source.coords else "not a series"
                raise ServiceError(
                    f"'{self.spec.source}' is {kind}, but its catalog says {self.step}. Correct "
                    "its `id`."
                )
            if may_lack and time_weights(source_spans(source), steps).nnz == 0:
                return None
        return sources

    def _stored_like(self) -> Parts:
        coords = {
            "time": coordinate("time", self.window.spans.starts[:1]),
            **grid_coordinates(self.grid),
        }
        return self.cache.parts([next(file for file in self._files() if file)], coords)

    def _checked(self, parts: Parts) -> Parts:
        """One empty day would pass unseen in a month's mean. A flag is set wherever data are."""
        if self.entry.gaps or not self.is_series:
            return parts
        remedy = "Change those, or set `gaps: true` in the catalog if such steps are usual there."
        suffix, part = list(parts.items())[-1]
        return {
            **parts,
            suffix: refusing_empty_maps(part.rename(self.spec.name), time_step(part), remedy),
        }

    def _kept(self, name: str, usual: Any, *, is_final: bool) -> Any:
        final_from = self._final_from(max(years.stop for years in self.spec.references))
        return self.cache.kept(
            name, usual, final_from, f"Averaging {self.spec.name}", is_final=is_final
        )

    def _labelled(self, parts: Parts, version: str) -> Parts:
        about = {
            "source": self.spec.source,
            "source_title": self.entry.title,
            "source_version": version,
        }
        about |= {
            "source_id": without_secrets(self.requests(self.window.spans)[0].id),
            "licence": self.entry.licence,
            "citation": self.entry.citation,
        }
        attrs = {key: value for key, value in {**parts[""].attrs, **about}.items() if value != ""}
        return {**parts, "": parts[""].drop_attrs(deep=False).assign_attrs(attrs)}

    def expires(self) -> float:
        """When the first of the fetched steps must be asked for again, in seconds since 1970."""
        return min(self.cache.expiry(label, date) for label, date in self._final_dates().items())

    def _files(self) -> list[Path | None]:
        if not self.cache.is_described:
            return [None] * len(self.labels)
        return [self.cache.held(label, date) for label, date in self._final_dates().items()]

    def _final_dates(self) -> dict[str, np.datetime64 | None]:
        ends = self.window.spans.ends
        ends = np.maximum(
            ends, max((years.stop for years in self.spec.references), default=ends[0])
        )
        return {label: self._final_from(end) for label, end in zip(self.labels, ends, strict=False)}

    def _final_from(self, end: np.datetime64) -> np.datetime64 | None:
        return self.entry.final_from(end) if self.is_series else None

    def _spans(self, numbers: np.ndarray) -> Spans:
        return Spans(*(times[numbers] for times in self.window.spans))

    def _own_step(self) -> str:
        """The dataset's longest step that fits into the cube's: it is the least to fetch."""
        variables = [self.entry.variables[name] for name in self.spec.inputs]
        steps = [
            step
            for step in variables[0].id or self.entry.id
            if all(step in (v.id or self.entry.id) for v in variables)
        ]
        if self.spec.file.step or not steps:
            require_choice(f"step of '{self.spec.source}'", self.spec.file.step, steps)
            return str(self.spec.file.step)
        series = sorted(set(steps) - set(TIMELESS), key=step_seconds)
        fitting = [step for step in series if step_seconds(step) <= step_seconds(self.window.step)]
        return (fitting[::-1] or series or steps)[0]

    def _require_within_dates(self) -> None:
        first = parse_when(self.entry.start or FIRST_YEAR)[0]
        stop = parse_when(self.entry.end or LAST_YEAR)[1]
        for needed in [self.window, *self.spec.references] if self.is_series else []:
            is_outside = needed.stop <= first or needed.start >= stop
            if is_outside or (
                not self.spec.partial
                and (needed.spans.ends[0] <= first or needed.spans.starts[-1] >= stop)
            ):
                dates = (
                    f"from {self.entry.start or 'its start'} to {self.entry.end or 'the present'}"
                )
                raise InputError(
                    f"This needs {needed}, but {self.spec.origin} runs {dates}. Change the period, "
                    f"use a `climatology` of other years, {WAY_OUT}"
                )

    def _described(self, name: str, request: Request) -> xr.DataArray:
        """A field of the kind that the catalog describes, whose values are never read."""
        coords: dict[str, Any] = {}
        if self.is_series:
            starts = request.steps.starts
            coords["time"] = coordinate("time", starts, **step_attributes(starts, self.step))
        elif self.step == "climatology":
            coords["month"] = coordinate("month", all_seasons("month"))
        if (levels := request.variable.levels or self.entry.levels) > 1:
            coords["depth"] = coordinate("depth", np.linspace(0, DEEPEST_OCEAN, levels))
        if not self.entry.is_index:
            coords |= grid_coordinates(Grid(-180, 180, -90, 90, 10 * USUAL_DEGREES))
        quantity = (
            QUANTITIES.get(request.options.quantity or "")
            if request.options.quantity
            else identify_quantity(request.variable.name)
        )
        attrs = {
            "long_name": request.variable.about or (quantity.label if quantity else name),
            "source_variable": request.variable.name,
        }
        attrs |= {
            "units": quantity.unit if quantity else request.variable.units,
            "source_units": request.variable.units,
        }
        attrs["quantity"] = quantity.name if quantity else "other"
        values = da.empty([len(axis[1]) for axis in coords.values()], dtype=np.float32, chunks=-1)
        return xr.DataArray(values, coords, tuple(coords), name, attrs)


def _covered(sources: list[Source], steps: Spans) -> np.ndarray:
    shares = [time_weights(source_spans(source), steps).sum(axis=1) for source in sources]
    return np.min(shares, axis=0) > 1 - 1e-9


def _union(periods: list[Spans]) -> Spans:
    """Ascending periods that do not overlap."""
    starts, ends = (np.concatenate(times) for times in zip(*periods, strict=True))
    order = np.argsort(starts, kind="stable")
    starts, ends = starts[order], np.maximum.accumulate(ends[order])
    is_first = np.append(True, starts[1:] > ends[:-1])
    return Spans(starts[is_first], ends[np.append(is_first[1:], True)])
