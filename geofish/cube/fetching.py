"""A variable from a service: planned without the network, then fetched and reduced step by step."""

from dataclasses import replace
from functools import cached_property, partial
from pathlib import Path
from typing import Any

import numpy as np

from geofish.core.axes import coordinate
from geofish.core.cache import cache_folder, in_turn
from geofish.core.errors import InputError, ServiceError, StoreError, without_secrets
from geofish.core.grid import Grid
from geofish.core.hashes import code_digest, digest, output_stamp
from geofish.core.period import Period
from geofish.core.steps import Spans, format_time, time_step
from geofish.cube.cutting import cut_source, source_spans
from geofish.cube.from_profiles import gridded_profiles
from geofish.cube.reducing import Parts, empty_map_error, on_grid, over_steps, refusing_empty_maps
from geofish.cube.requesting import described_field, own_step, requests_for, require_within_dates
from geofish.cube.series_cache import SeriesCache
from geofish.cube.specs import MADE_BY, VariableSpec, require_named_years
from geofish.sources.catalog import TIMELESS
from geofish.sources.services.registry import service_of
from geofish.sources.services.request import Request
from geofish.sources.services.transfer import AbsentError
from geofish.sources.source import Source
from geofish.spatial.regridding import grid_coordinates
from geofish.spatial.weights import time_weights


class RemoteVariable:
    """Only what the cube needs is read, and only its reduced steps are kept."""

    def __init__(self, spec: VariableSpec, grid: Grid, period: Period) -> None:
        assert spec.entry is not None
        self.spec, self.entry, self.grid, self.period = spec, spec.entry, grid, period
        require_named_years(spec)
        self.window, self.service = spec.window(period), service_of(spec.entry)
        self.step = own_step(spec, spec.entry, self.window.step)
        self.is_series = self.step not in TIMELESS
        for needed in [self.window, *spec.references] if self.is_series else []:
            require_within_dates(spec, spec.entry, needed)
        self.cache = SeriesCache(cache_folder("series", self._key()))

    def _key(self) -> str:
        """All that a step depends on; not the name, nor what is done to the finished series."""
        spec, entry = self.spec, self.entry
        made = replace(
            spec, name="", derive=tuple(spec.steps("column", "map")), climatology=False, entry=None
        )
        ids = [
            (r.id, r.variable.name, r.variable.request, r.options)
            for r in self.requests(self.window.spans)
        ]
        code = code_digest(*MADE_BY)
        steps = (self.window.step, self.period.step == "day")
        return digest(code, made, ids, entry.part, entry.base, entry.gaps, self.grid, steps)

    @cached_property
    def labels(self) -> list[str]:
        if not self.is_series:
            return [self.step]
        return [format_time(start, self.window.step) for start in self.window.spans.starts]

    def lacking(self) -> np.ndarray:
        """The numbers of the steps that the cache does not hold."""
        return np.flatnonzero([file is None for file in self._files()])

    def requests(self, steps: Spans) -> list[Request]:
        return requests_for(self.spec, self.entry, self.step, self.grid, steps)

    def pending(self) -> list[Request]:
        lacking = self.lacking()
        return self.requests(self._spans(lacking)) if lacking.size else []

    def preview(self) -> Parts:
        """What the variable will be like, from the catalog alone. This checks every key."""
        steps = self.window.spans
        if self.entry.service == "argo":
            return gridded_profiles([], self.spec, self.grid, steps, self.window.step)
        fields = list(map(described_field, self.spec.inputs, self.requests(steps), strict=True))
        parts = on_grid(fields, replace(self.spec, regrid="nearest"), self.grid, self.period)
        return self._labelled(over_steps(parts, self.spec, steps, self.window.step), "")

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


def _covered(sources: list[Source], steps: Spans) -> np.ndarray:
    shares = [time_weights(source_spans(source), steps).sum(axis=1) for source in sources]
    return np.min(shares, axis=0) > 1 - 1e-9
