"""A source cut down to the times, levels and cells that a variable needs, if it has them."""

import numpy as np
import xarray as xr

from geofish.core.axes import Cells, horizontal_cells
from geofish.core.errors import InputError, listing
from geofish.core.grid import Grid
from geofish.core.steps import CYCLES, SECONDS, Spans, all_seasons, format_time, spans_from
from geofish.cube.columns import SURFACE_LAYER
from geofish.cube.specs import VariableSpec
from geofish.cube.vertical import depth_weights
from geofish.sources.source import MESH_DIMS, Source
from geofish.spatial.curvilinear import STENCIL, mesh_weights
from geofish.spatial.regridding import MIN_INSIDE, describe_cells, grid_weights
from geofish.spatial.weights import area_weights, time_weights

WAY_OUT = "or set `partial: true` to leave the rest missing."


def cut_source(
    source: Source, spec: VariableSpec, grid: Grid, wanted: Spans | None, step: str
) -> Source:
    """`wanted` are the steps to be made, each a `step` long; None asks for the whole series."""
    source = _cut_to_depth(_cut_to_times(source, spec, wanted, step), spec)
    if source.mesh:
        return _cut_mesh(source, spec, grid)
    return _cut_to_grid(source, spec, grid) if "lat" in source.coords else source


def source_spans(source: Source) -> Spans:
    _, times, attrs = source.coords["time"]
    return spans_from(times.astype(SECONDS), attrs["step"])


def _cut_to_times(source: Source, spec: VariableSpec, wanted: Spans | None, step: str) -> Source:
    if "time" not in source.coords:
        for cycle in CYCLES:
            _require_whole_year(source, cycle, spec)
        return source
    if wanted is None:
        return source
    used = [_steps_for(source, spec, wanted, step, "period")]
    used += [
        _steps_for(source, spec, years.spans, years.step, "reference period")
        for years in spec.references
    ]
    return source.take("time", np.unique(np.concatenate(used)))


def _steps_for(
    source: Source, spec: VariableSpec, wanted: Spans, step: str, what: str
) -> np.ndarray:
    spans, own_step = source_spans(source), source.coords["time"][2]["step"]
    weights = time_weights(spans, wanted)
    lacking = wanted.starts[weights.sum(axis=1) < max(spec.min_coverage - 1e-9, 1e-12)]
    if weights.nnz and (spec.partial or not lacking.size):
        return weights.indices
    first, last = (format_time(spans.starts[end], own_step) for end in (0, -1))
    remedy = f"Change the {what}, use the series' `climatology`, {WAY_OUT}"
    if len(spans.starts) == 1 and spec.path:
        remedy = "If its one time stands for longer, say so with `step`: month, or static."
    elif weights.nnz == 0:
        remedy = f"Change the {what}, or use the series' `climatology`."
    shown = listing(format_time(start, step) for start in lacking[:6])
    ends = " to ".join(format_time(wanted.starts[end], step) for end in (0, -1))
    raise InputError(
        f"The {what} needs {ends}, but {spec.origin} has {len(spans.starts)} step(s) of a "
        f"{own_step} from {first} to {last}. It lacks {lacking.size} {step}(s): {shown}"
        f"{' ...' if lacking.size > 6 else '.'} {remedy}"
    )


def _require_whole_year(source: Source, cycle: str, spec: VariableSpec) -> None:
    count = len(all_seasons(cycle))
    if cycle in source.coords and len(source.coords[cycle][1]) < count and not spec.partial:
        raise InputError(
            f"{spec.origin} has the {cycle}s {listing(source.coords[cycle][1])}; expected all "
            f"{count}. Use a whole climatology, {WAY_OUT}"
        )


def _cut_to_depth(source: Source, spec: VariableSpec) -> Source:
    if spec.depth is None or isinstance(spec.depth, str) or "depth" not in source.coords:
        return source
    levels = source.coords["depth"][1]
    used = depth_weights(levels, spec.depth, source.name).indices
    if spec.depth < levels[0] and levels[0] > SURFACE_LAYER:
        # Whether such a first level reaches the surface depends on the second.
        used = np.arange(2)
    return source.take("depth", np.sort(used))


def _cut_to_grid(source: Source, spec: VariableSpec, grid: Grid) -> Source:
    lat, lon = horizontal_cells(
        xr.Dataset(coords={dim: source.coords[dim] for dim in ("lat", "lon")})
    )
    if not spec.step_named("box_mean"):
        weights = grid_weights(lat, lon, grid, "conservative")
        inside = min(along.sum(axis=1).min() for along in weights)
        _require_inside(inside >= MIN_INSIDE, spec, grid, describe_cells(lat, lon))
    west, east, south, north = np.array(spec.box(grid), float)[:, None]
    rows, columns = (
        area_weights(lat, south, north, is_lon=False),
        area_weights(lon, west, east, is_lon=True),
    )
    if rows.nnz == 0 or columns.nnz == 0:
        return source
    source = source.take("lat", _with_margin(rows.indices, lat, spec.margin, wraps=False))
    return source.take("lon", _with_margin(columns.indices, lon, spec.margin, wraps=lon.is_circle))


def _cut_mesh(source: Source, spec: VariableSpec, grid: Grid) -> Source:
    assert source.mesh is not None
    whole, window = source.mesh, source.mesh.window(spec.box(grid), STENCIL + spec.margin)
    if not spec.step_named("box_mean"):
        if whole.is_circle:
            # A global model's only holes are its land, but it may have been cut to a band.
            south, north = whole.box.widened(whole.widest_degrees)[2:]
            is_inside = south <= grid.lat[0] and grid.lat[-1] <= north
        else:
            is_inside = np.diff(mesh_weights(whole[window], grid, "nearest").indptr).all()
        _require_inside(bool(is_inside), spec, grid, f"a curvilinear grid within {whole.box}")
    for dim, part, size in zip(MESH_DIMS, window, whole.lat.shape, strict=True):
        source = source.take(dim, np.arange(size)[part])
    return source


def _require_inside(is_inside: bool, spec: VariableSpec, grid: Grid, extent: str) -> None:
    if not is_inside and not spec.partial:
        raise InputError(
            f"The grid ({grid}) reaches beyond {spec.origin} ({extent}). Shrink the grid, {WAY_OUT}"
        )


def _with_margin(used: np.ndarray, cells: Cells, margin: int, *, wraps: bool) -> np.ndarray:
    wider = (used[:, None] + np.arange(-margin, margin + 1)).ravel()
    count = len(cells.order)
    return np.unique(wider % count if wraps else np.clip(wider, 0, count - 1))
