"""The variables of a cube, from files and services, checked against its grid and period first."""

from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from functools import cache
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np
import xarray as xr

from geofish.core.buckets import Place, place
from geofish.core.errors import GeofishError, InputError, require_type
from geofish.core.files import PathLike, expanded
from geofish.core.grid import Grid
from geofish.core.hashes import code_digest, digest, input_stamp
from geofish.core.lineage import Lineage, ancillaries_of, lineage_of
from geofish.core.period import Period
from geofish.core.steps import SECONDS, spans_from
from geofish.core.whereabouts import file_label
from geofish.cube.blocks import Identity
from geofish.cube.cutting import cut_source, source_spans
from geofish.cube.from_profiles import gridded_profiles, profile_quantities, usual_profiles
from geofish.cube.reducing import Parts, derived_parts, finished, on_grid, over_steps
from geofish.cube.specs import MADE_BY, VariableSpec, read_spec
from geofish.cube.store import open_store, require_replaceable, write_store, writing
from geofish.sources.catalog import load_catalog
from geofish.sources.fields import open_source
from geofish.sources.gdac import profile_files
from geofish.sources.profiles import holds_profiles
from geofish.sources.source import Source

if TYPE_CHECKING:
    from geofish.cube.fetching import RemoteVariable

Variables = Mapping[str, Mapping[str, Any]]


class _Planned(NamedTuple):
    """A variable with its counts and flags, what each block depends on, and the files it reads."""

    dataset: xr.Dataset
    identity: Identity
    inputs: list[Path]


@dataclass(frozen=True)
class CubePlan:
    """A lazy cube. Until it is `fetched`, its remote variables are only described."""

    variables: dict[str, _Planned]
    remote: dict[str, RemoteVariable]
    attrs: dict[str, str] = field(default_factory=dict)
    makings: dict[str, tuple[VariableSpec, dict[str, Any]]] = field(default_factory=dict)

    @property
    def dataset(self) -> xr.Dataset:
        fields = {
            name: values for own in self.variables.values() for name, values in own.dataset.items()
        }
        fields |= {name: _with_lineage(fields[name], *own) for name, own in self.makings.items()}
        return xr.Dataset(fields, attrs=self.attrs)

    @property
    def inputs(self) -> list[Path]:
        return list({file: None for own in self.variables.values() for file in own.inputs})

    def expires(self) -> float | None:
        """When some fetched data must be asked for again, in seconds since 1970, if ever."""
        soonest = min((remote.expires() for remote in self.remote.values()), default=np.inf)
        return soonest if soonest < np.inf else None

    def require_access(self) -> None:
        """Refuse, without the network, if a login or a library that a download needs is missing."""
        for name, remote in self.remote.items():
            with naming(name):
                for request in remote.pending():
                    remote.service.require_access(request)

    def fetched(self) -> CubePlan:
        self.require_access()
        variables = dict(self.variables)
        for name, remote in self.remote.items():
            with naming(name):
                parts, stamps = remote.fetch()
                dataset = _finished(parts, remote.spec, remote.period)
            variables[name] = _Planned(dataset, _remote_identity(remote, stamps), [])
        return replace(self, variables=variables, remote={})

    def write(self, path: Place, reuse: Place | None = None) -> xr.Dataset:
        require_replaceable(path, "cube")
        self.require_access()
        with writing(path) as shelf:
            plan = self.fetched()
            identities = {
                str(name): own.identity for own in plan.variables.values() for name in own.dataset
            }
            write_store(plan.dataset, shelf, identities, kind="cube", reuse=reuse)
        return open_store(path)


def build_cube(
    path: PathLike,
    grid: Grid,
    period: Period,
    variables: Variables,
    *,
    catalogs: Iterable[PathLike] = (),
) -> xr.Dataset:
    """Build a cube at `path` (or `s3://BUCKET/NAME`) from files and catalog sources, and open it.

    `variables` is as in a recipe, such as ``{"t150": {"source": "glorys", "variable":
    "temperature", "depth": 150}}``. Calling it again does only what has changed.
    """
    return plan_cube(grid, period, variables, catalogs).write(place(path))


def fetch(
    source: str,
    variable: str | None,
    grid: Grid,
    period: Period,
    *,
    catalogs: Iterable[PathLike] = (),
    **keys: Any,
) -> xr.DataArray:
    """One variable of a catalog's dataset on a grid, downloaded if the cache lacks it.

    `keys` are those of a recipe's variable, such as ``depth=150``. The result reads lazily from the
    cache. For counts, errors and flags too, use `build_cube`.
    """
    name = variable if isinstance(variable, str) else "value"
    plan = plan_cube(
        grid, period, {name: {"source": source, "variable": variable, **keys}}, catalogs
    )
    return plan.fetched().dataset[name]


def plan_cube(
    grid: Grid,
    period: Period,
    variables: Variables,
    catalogs: Iterable[PathLike] = (),
    changes: tuple[Any, ...] = (),
) -> CubePlan:
    """Open and check every file and key. Nothing is computed or downloaded.

    `changes` are made to each variable's inputs, as in `VariableSpec`.
    """
    require_type("`grid`", grid, Grid)
    require_type("`period`", period, Period)
    plan, catalogs = CubePlan({}, {}, {"step": period.step}), list(catalogs)
    catalog: Callable = cache(lambda: load_catalog(catalogs))
    for name, keys in variables.items():
        with naming(name):
            spec = replace(read_spec(name, keys, period, catalog), changes=changes)
            if spec.entry and not spec.path:
                from geofish.cube.fetching import RemoteVariable

                plan.remote[name] = RemoteVariable(spec, grid, period)
                planned = _Planned(
                    _finished(plan.remote[name].preview(), spec, period), lambda labels: None, []
                )
            else:
                planned = _plan_local(spec, grid, period)
            if taken := set(ancillaries_of(planned.dataset, name)) & set(variables):
                raise InputError(
                    f"Its count, error or flag is called '{taken.pop()}'. Rename that other "
                    "variable."
                )
        plan.variables[name] = planned
        plan.makings[name] = spec, _making(keys, grid, period, catalogs)
    return plan


def _making(
    keys: Mapping[str, Any], grid: Grid, period: Period, catalogs: list[PathLike]
) -> dict[str, Any]:
    """The arguments of `plan_cube` for one variable, as plain values that hold in any folder."""

    def plain(key: str, value: Any) -> Any:
        if isinstance(value, Period):
            return {"start": value.start, "end": value.end}
        return expanded(value).absolute() if key in ("path", "grid_file") else value

    return {
        "keys": {key: plain(key, value) for key, value in keys.items() if value is not None},
        "grid": [*grid.box, grid.resolution],
        "period": [period.start, period.end, period.step],
        "catalogs": [plain("path", path) for path in catalogs],
    }


def _with_lineage(field: xr.DataArray, spec: VariableSpec, built: dict[str, Any]) -> xr.DataArray:
    data = file_label(built["keys"]["path"]) if spec.path else spec.source
    source = f"{data} {spec.file.select or ''}".strip()
    origins = [
        origin._replace(
            source=source, variable=name, depth=origin.depth if spec.depth is None else spec.depth
        )
        for origin, name in zip(lineage_of(field).origins, spec.inputs, strict=False)
    ]
    steps = [(step.name, step.settings) for step in spec.derive]
    return field.assign_attrs(
        Lineage([] if spec.steps("grid") else origins, steps, spec.name, built).attrs
    )


@contextmanager
def naming(variable: str) -> Iterator[None]:
    try:
        yield
    except GeofishError as error:
        is_named = str(error).startswith("Variable '")
        raise type(error)(str(error) if is_named else f"Variable '{variable}': {error}") from None


def _plan_local(spec: VariableSpec, grid: Grid, period: Period) -> _Planned:
    settings = digest(code_digest(*MADE_BY), spec, grid, period.step)
    window = spec.window(period)
    if spec.path is None:
        return _Planned(
            _finished(derived_parts([grid], spec), spec, period), lambda labels: settings, []
        )
    if holds_profiles(spec.path):
        files = profile_files(spec.path, profile_quantities(spec), grid.box, window.spans)
        parts = gridded_profiles(files, spec, grid, window.spans, window.step)
        stamp = digest(settings, window, [input_stamp(file) for file in files])
        return _Planned(_finished(parts, spec, period), lambda labels: stamp, files)

    sources = []
    for name in spec.inputs:
        own_name = spec.entry.variables[name].name if spec.entry else name
        source = open_source(spec.path, own_name, spec.options_of(name))
        wanted = None if spec.climatology is True else window.spans
        sources.append(cut_source(source, spec, grid, wanted, window.step))
    parts = on_grid([source.field() for source in sources], spec, grid, period)
    # A climatology must not take in the years that were read only as an anomaly's reference.
    if not spec.climatology or (spec.references and spec.climatology is not True):
        parts = over_steps(parts, spec, window.spans, window.step)
    if spec.entry:
        parts[""].attrs |= {"licence": spec.entry.licence, "citation": spec.entry.citation}
    identities = [_identity(source, spec, period) for source in sources]
    used = [
        Path(file)
        for s in sources
        for number in np.unique(s.array.file_of_step)
        for file in s.files[number]
    ]
    return _Planned(
        _finished(parts, spec, period),
        lambda labels: (settings, [identity(labels) for identity in identities]),
        used,
    )


def _finished(parts: Parts, spec: VariableSpec, period: Period) -> xr.Dataset:
    if spec.climatology and "count" in parts:
        parts = usual_profiles(parts, spec.window(period).step)
    return finished(parts, spec, period)


def _reaches_across_time(spec: VariableSpec) -> bool:
    return bool(spec.references or spec.steps("series"))


def _identity(source: Source, spec: VariableSpec, period: Period) -> Identity:
    """A block depends on the files that overlap it in time, so a new file redoes only its own."""
    files = source.array.file_of_step
    spans = source_spans(source) if "time" in source.coords else None

    def identity(labels: dict[str, np.ndarray]) -> object:
        used = np.ones(len(files), bool)
        if spans is not None and "time" in labels and not _reaches_across_time(spec):
            block = spans_from(labels["time"].astype(SECONDS), period.step)
            used = (spans.ends > block.starts[0]) & (spans.starts < block.ends[-1])
        steps = None if spans is None else [t[used].astype(np.int64).tolist() for t in spans]
        stamps = [source.stamps[file] for file in np.unique(files[used])]
        return source.name, source.attrs.get("source_units"), digest(steps), stamps

    return identity


def _remote_identity(remote: RemoteVariable, stamps: list[str]) -> Identity:
    spec, starts = remote.spec, remote.window.spans.starts
    settings = digest(remote.cache.folder.name, spec, remote.period.step)

    def identity(labels: dict[str, np.ndarray]) -> object:
        if "time" not in labels or _reaches_across_time(spec):
            return settings, remote.window, stamps
        return settings, [
            stamps[step] for step in np.searchsorted(starts, labels["time"].astype(SECONDS))
        ]

    return identity
