"""From files to the variables of a cube, checked against its grid and period before any work."""

from collections.abc import Mapping
from dataclasses import dataclass, field, fields
from pathlib import Path
from typing import Any

import dask.array as da
import numpy as np
import xarray as xr

from geofish.core.axes import Cells, horizontal_cells
from geofish.core.errors import GeofishError, InputError, listing, require_choice, require_type
from geofish.core.files import PathLike, code_digest, digest
from geofish.core.grid import Grid
from geofish.core.period import Period
from geofish.core.steps import (
    CYCLES,
    MIN_COVERAGE,
    SECONDS,
    Spans,
    all_seasons,
    format_time,
    spans_from,
    time_step,
    timing_of,
)
from geofish.cube.blocks import Identity
from geofish.cube.store import open_store, require_replaceable, write_store, writing
from geofish.cube.temporal import climatology, mean_over_steps, resample
from geofish.cube.vertical import at_depth, depth_weights
from geofish.sources.fields import Source, open_source
from geofish.sources.options import FileOptions
from geofish.spatial.regridding import MIN_INSIDE, describe_cells, grid_weights, regrid
from geofish.spatial.weights import time_weights

# Source cells kept around the grid, for interpolation and for the edges of uneven cells.
MARGIN = 2
_WAY_OUT = "or set `partial: true` to leave the rest missing."


@dataclass(frozen=True)
class VariableSpec:
    """How one variable of a cube is made; the keys of a recipe's variable."""

    path: PathLike
    variable: str | None = None
    depth: float | None = None
    regrid: str = "conservative"
    min_valid: float | None = None
    min_coverage: float = MIN_COVERAGE
    climatology: bool | Period = False
    repeat: bool = False
    partial: bool = False
    file: FileOptions = field(default_factory=FileOptions)

    @classmethod
    def from_keys(cls, keys: Mapping[str, Any]) -> "VariableSpec":
        own, of_file = ({f.name for f in fields(kind)} - {"file"} for kind in (cls, FileOptions))
        require_type("A variable", keys, Mapping, "keys such as {'path': 'sst.nc'}")
        for key in keys:
            require_choice("key", key, sorted(own | of_file))
        if "path" not in keys:
            raise InputError("The key `path` is missing; expected a file, a zarr store or a glob.")
        years = keys.get("climatology", False)
        if not isinstance(years, bool | Period):
            if not isinstance(years, Mapping) or set(years) != {"start", "end"}:
                raise InputError(
                    f"`climatology` is {years!r}; expected true, or a start and an end."
                )
            keys = {**keys, "climatology": Period(**years)}
        options = FileOptions(**{key: keys[key] for key in of_file & set(keys)})
        return cls(**{key: keys[key] for key in own & set(keys)}, file=options)


@dataclass(frozen=True)
class CubePlan:
    """A lazy cube, what each of its blocks depends on, and the files that it reads."""

    dataset: xr.Dataset
    identities: dict[str, Identity]
    inputs: list[Path]

    def write(self, path: Path, reuse: Path | None = None) -> xr.Dataset:
        require_replaceable(path, "cube")
        with writing(path):
            write_store(
                self.dataset,
                path,
                self.identities,
                kind="cube",
                reuse=reuse,
            )
        return open_store(path)


def build_cube(
    path: PathLike, grid: Grid, period: Period, variables: Mapping[str, Mapping[str, Any]]
) -> xr.Dataset:
    """Build a cube at `path` from files, and open it.

    `variables` is as in a recipe, such as ``{"thetao": {"path": "*.nc", "depth": 150}}``.
    Calling it again does only what has changed: new months, new variables, edited files.
    """
    return plan_cube(grid, period, variables).write(Path(path).expanduser().resolve())


def plan_cube(grid: Grid, period: Period, variables: Mapping[str, Mapping[str, Any]]) -> CubePlan:
    """Open and check every source. Nothing is computed."""
    require_type("`grid`", grid, Grid)
    require_type("`period`", period, Period)
    planned, identities = {}, {}
    inputs: dict[Path, None] = {}
    for name, keys in variables.items():
        try:
            spec = VariableSpec.from_keys(keys)
            source = open_source(spec.path, spec.variable or name, spec.file)
            source = _cut_to_grid(
                _cut_to_depth(_cut_to_period(source, spec, period), spec), spec, grid
            )
            planned[name] = _reduce(source, spec, grid, period).rename(name)
        except GeofishError as error:
            raise type(error)(f"Variable '{name}': {error}") from None
        if not spec.partial:
            planned[name] = _refusing_empty_maps(planned[name], period.step)
        identities[name] = _identity(source, spec, grid, period)
        inputs |= {source.paths[file]: None for file in np.unique(source.array.file_of_step)}
    return CubePlan(xr.Dataset(planned, attrs={"step": period.step}), identities, list(inputs))


def _source_spans(source: Source) -> Spans:
    _, times, attrs = source.coords["time"]
    return spans_from(times.astype(SECONDS), attrs["step"])


def _cut_to_period(source: Source, spec: VariableSpec, period: Period) -> Source:
    if "time" not in source.coords:
        for cycle in CYCLES:
            _require_whole_year(source, cycle, spec)
        return source
    if spec.climatology is True:
        return source
    wanted = spec.climatology or period
    spans, step = _source_spans(source), source.coords["time"][2]["step"]
    weights = time_weights(spans, wanted.spans)
    lacking = wanted.spans.starts[weights.sum(axis=1) < max(spec.min_coverage - 1e-9, 1e-12)]
    if weights.nnz == 0 or (lacking.size and not spec.partial):
        first, last = (format_time(spans.starts[end], step) for end in (0, -1))
        remedy = f"Change the period, use the series' `climatology`, {_WAY_OUT}"
        if len(spans.starts) == 1:
            remedy = "If its one time stands for longer, say so with `step`: month, or static."
        elif weights.nnz == 0:
            remedy = "Change the period, or use the series' `climatology`."
        shown = listing(format_time(start, wanted.step) for start in lacking[:6])
        raise InputError(
            f"The period is {wanted}, but {spec.path} has {len(spans.starts)} step(s) of a {step} "
            f"from {first} to {last}. It lacks {lacking.size} {wanted.step}(s): {shown}"
            f"{' ...' if lacking.size > 6 else '.'} {remedy}"
        )
    return source.take("time", np.unique(weights.indices))


def _require_whole_year(source: Source, cycle: str, spec: VariableSpec) -> None:
    count = len(all_seasons(cycle))
    if cycle in source.coords and len(source.coords[cycle][1]) < count and not spec.partial:
        raise InputError(
            f"{spec.path} has the {cycle}s {listing(source.coords[cycle][1])}; expected all "
            f"{count}. Use a whole climatology, {_WAY_OUT}"
        )


def _cut_to_depth(source: Source, spec: VariableSpec) -> Source:
    if spec.depth is None or "depth" not in source.coords:
        return source
    levels = source.coords["depth"][1]
    used = depth_weights(levels, spec.depth, source.name).indices
    # Whether the first level reaches the surface depends on the second.
    return source.take("depth", np.arange(2) if spec.depth < levels[0] else np.sort(used))


def _cut_to_grid(source: Source, spec: VariableSpec, grid: Grid) -> Source:
    if "lat" not in source.coords:
        return source
    lat, lon = horizontal_cells(
        xr.Dataset(coords={dim: source.coords[dim] for dim in ("lat", "lon")})
    )
    rows, columns = grid_weights(lat, lon, grid, "conservative")
    inside = min(weights.sum(axis=1).min() for weights in (rows, columns))
    if inside < MIN_INSIDE and not spec.partial:
        raise InputError(
            f"The grid ({grid}) reaches beyond {spec.path} ({describe_cells(lat, lon)}). "
            f"Shrink the grid, {_WAY_OUT}"
        )
    source = source.take("lat", _with_margin(rows.indices, lat, wraps=False))
    return source.take("lon", _with_margin(columns.indices, lon, wraps=lon.is_circle))


def _with_margin(used: np.ndarray, cells: Cells, *, wraps: bool) -> np.ndarray:
    wider = (used[:, None] + np.arange(-MARGIN, MARGIN + 1)).ravel()
    count = len(cells.order)
    return np.unique(wider % count if wraps else np.clip(wider, 0, count - 1))


def _reduce(source: Source, spec: VariableSpec, grid: Grid, period: Period) -> xr.DataArray:
    """Depth, then space, then time: each step leaves the next one less to do."""
    result = source.field()
    if spec.depth is not None:
        result = at_depth(result, spec.depth)
    if "lat" in result.dims:
        result = regrid(result, grid, spec.regrid, min_valid=spec.min_valid)
    if "time" in result.dims and not spec.climatology:
        return mean_over_steps(
            result, period.spans, period.step, min_coverage=spec.min_coverage, repeat=spec.repeat
        )
    if "time" in result.dims:
        cycle = "quarter" if "quarter" in (period.step, time_step(result)) else "month"
        return climatology(result, cycle, min_coverage=spec.min_coverage)
    for cycle in CYCLES:
        if cycle in result.dims and result.sizes[cycle] < len(all_seasons(cycle)):
            result = result.reindex({cycle: all_seasons(cycle)})
    if "month" in result.dims and period.step == "quarter":
        return resample(result, "quarter", min_coverage=spec.min_coverage)
    return result


def _refusing_empty_maps(variable: xr.DataArray, step: str) -> xr.DataArray:
    """A map with no value at all is a fault of its source, and must not be stored as finished."""
    if "depth" in variable.dims:
        return variable
    timing = timing_of(variable)
    labels = variable[timing].values if timing else None
    whole_maps = variable.data.rechunk(dict.fromkeys(range(bool(timing), variable.ndim), -1))
    checked = da.map_blocks(
        _refuse_empty, whole_maps, str(variable.name), timing, labels, step, meta=whole_maps._meta
    )
    return variable.copy(data=checked)


def _refuse_empty(
    block: np.ndarray,
    name: str,
    timing: str | None,
    labels: np.ndarray | None,
    step: str,
    block_info: Any = None,
) -> np.ndarray:
    is_empty = np.isnan(block.reshape(len(block) if timing else 1, -1)).all(axis=1)
    if not is_empty.any():
        return block
    when = ""
    if labels is not None:
        label = labels[block_info[0]["array-location"][0][0] + int(np.argmax(is_empty))]
        when = f" in {format_time(label, step) if timing == 'time' else f'{timing} {label}'}"
    raise InputError(
        f"Variable '{name}' has no value anywhere on the grid{when}. The grid may be all land, "
        "the depth below the sea floor, or the file empty there. Change those, lower `min_valid` "
        f"or `min_coverage`, {_WAY_OUT}"
    )


def _identity(source: Source, spec: VariableSpec, grid: Grid, period: Period) -> Identity:
    """A block depends on the files that overlap it in time, so a new file redoes only its own."""
    code = code_digest("core", "spatial", "sources", "cube")
    settings = digest(code, spec, source.name, grid, period.step, source.attrs.get("source_units"))
    files = source.array.file_of_step
    spans = _source_spans(source) if "time" in source.coords else None

    def identity(labels: dict[str, np.ndarray]) -> object:
        used = np.ones(len(files), bool)
        if spans is not None and "time" in labels:
            block = spans_from(labels["time"].astype(SECONDS), period.step)
            used = (spans.ends > block.starts[0]) & (spans.starts < block.ends[-1])
        steps = None if spans is None else [t[used].astype(np.int64).tolist() for t in spans]
        return settings, steps, [source.stamps[file] for file in np.unique(files[used])]

    return identity
