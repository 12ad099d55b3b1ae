"""Regridding from a curvilinear grid: one matrix of weights over all its cells."""

from functools import lru_cache
from typing import Any

import dask.array as da
import numpy as np
from scipy.sparse import csr_array

from geofish.core.axes import unit_vectors
from geofish.core.compiling import njit
from geofish.core.errors import InputError
from geofish.core.grid import Grid
from geofish.spatial.esmf import conservative_weights, patch_weights
from geofish.spatial.mesh import Mesh
from geofish.spatial.reduction import Result, weighted_mean

# On a sheared grid, the nearest centre need not be a corner of the cell around a point.
NEIGHBOURS_TRIED = 8
# The patch method fits its polynomials to this many cells on either side.
STENCIL = 3


def mean_on_grid(
    array: Any, mesh: Mesh, grid: Grid, method: str, min_valid: float, result: Result
) -> Any:
    """`array`, whose last two axes are the mesh's, on `grid`; lazy if `array` is."""
    if mesh.column_order[0]:
        mesh, array = mesh[:, mesh.column_order], array[..., mesh.column_order]
    window = mesh.window(grid.box, STENCIL)
    mesh, array = mesh[window], array[(..., *window)]
    if isinstance(array, da.Array):
        array = array.rechunk({array.ndim - 2: -1, array.ndim - 1: -1})
    cells = array.reshape((*array.shape[:-2], -1))

    def reduced(weights: csr_array, least: float, kind: Result) -> Any:
        values = weighted_mean(cells, {cells.ndim - 1: weights}, least, kind)
        if isinstance(values, da.Array):
            values = values.rechunk({values.ndim - 1: -1})
        return values.reshape((*array.shape[:-2], *grid.shape))

    if method != "patch":
        return reduced(mesh_weights(mesh, grid, method), min_valid, result)
    patch = mesh_weights(mesh, grid, method)
    linear = reduced(mesh_weights(mesh, grid, "linear"), min_valid, result)
    if result == "fraction":
        return linear
    # Some of these weights are negative, so those left beside land cannot be scaled up.
    touched = csr_array((np.ones(patch.nnz), patch.indices, patch.indptr), shape=patch.shape)
    counts = np.maximum(np.diff(patch.indptr), 1).reshape(grid.shape)
    is_whole = reduced(touched, 0, "fraction") == counts
    return np.where(is_whole, reduced(patch, 0, result), linear)


@lru_cache(maxsize=4)
def mesh_weights(mesh: Mesh, grid: Grid, method: str) -> csr_array:
    """Weights of the grid's cells by the mesh's, both counted row by row."""
    by_xesmf = {"conservative": conservative_weights, "patch": patch_weights}.get(method)
    weights = by_xesmf(mesh, grid) if by_xesmf else _interpolation(mesh, grid, method)
    if weights.nnz == 0:
        raise InputError(
            f"No cell of the grid ({grid}) gets a value from the data ({mesh.box}). Check its "
            "bounds; to interpolate, the centre of a cell must lie within the data."
        )
    return weights


def _interpolation(mesh: Mesh, grid: Grid, method: str) -> csr_array:
    from scipy.spatial import KDTree

    targets = unit_vectors(grid.lon, grid.lat[:, None]).reshape(-1, 3)
    known = np.flatnonzero(np.isfinite(mesh.lat))
    tree = KDTree(mesh.points.reshape(-1, 3)[known], balanced_tree=False, compact_nodes=False)
    reach = 2 * np.radians(mesh.widest_degrees)
    _, found = tree.query(targets, NEIGHBOURS_TRIED, distance_upper_bound=reach, workers=-1)
    neighbours = np.append(known, -1)[found]
    sources, weights = _bilinear(mesh.points, targets, neighbours, mesh.is_circle)
    if method == "nearest":
        sources, weights = neighbours[:, :1], weights.any(axis=1, keepdims=True).astype(float)
    rows, columns = np.nonzero(weights > 1e-9)
    entries = (weights[rows, columns], (rows, sources[rows, columns]))
    return csr_array(entries, shape=(len(targets), mesh.lat.size))


@njit(nogil=True, cache=True)
def _bilinear(
    points: np.ndarray, targets: np.ndarray, neighbours: np.ndarray, is_circle: bool
) -> tuple[np.ndarray, np.ndarray]:
    """The four centres around each target, and their weights.

    A target up to half a cell beyond the outermost centres lies in an edge cell, and takes the
    edge's value. That also closes the fold of a tripolar grid, and the rim of a hole.
    """
    height, width = points.shape[:2]
    sources, weights = np.zeros((len(targets), 4), np.int64), np.zeros((len(targets), 4))
    for index in range(len(targets)):
        least_outside = 0.5 + 1e-6
        for trial in range(4 * neighbours.shape[1]):
            neighbour = neighbours[index, trial // 4]
            if neighbour < 0 or least_outside == 0:
                break
            row, left = neighbour // width - trial % 2, neighbour % width - trial // 2 % 2
            if not 0 <= row < height - 1 or not (is_circle or 0 <= left < width - 1):
                continue
            left, right = left % width, (left + 1) % width
            s, t = _place_in_quad(points[row], points[row + 1], left, right, targets[index])
            outside = max(-s, s - 1, -t, t - 1, 0.0)
            if np.isfinite(s + t) and outside < least_outside:
                least_outside = outside
                s, t = min(max(s, 0.0), 1.0), min(max(t, 0.0), 1.0)
                for corner in range(4):
                    across, up = corner % 2, corner // 2
                    sources[index, corner] = (row + up) * width + (right if across else left)
                    weights[index, corner] = (s if across else 1 - s) * (t if up else 1 - t)
    return sources, weights


@njit(nogil=True, cache=True, error_model="numpy")
def _place_in_quad(
    lower: np.ndarray, upper: np.ndarray, left: int, right: int, target: np.ndarray
) -> tuple[float, float]:
    """Where a target lies among four centres, from 0 to 1 along each side, by Newton's method."""
    origin = _on_tangent_plane(lower[left], target)
    across = _on_tangent_plane(lower[right], target) - origin
    up = _on_tangent_plane(upper[left], target) - origin
    twist = _on_tangent_plane(upper[right], target) - origin - across - up
    s = t = 0.5
    for _ in range(12):
        miss = origin + s * across + t * up + s * t * twist
        by_s, by_t = across + t * twist, up + s * twist
        area = _cross(by_s, by_t)
        s_step, t_step = _cross(miss, by_t) / area, _cross(by_s, miss) / area
        s, t = s - s_step, t - t_step
        if abs(s_step) + abs(t_step) < 1e-9:
            return s, t
    return np.nan, np.nan


@njit(nogil=True, cache=True, error_model="numpy")
def _on_tangent_plane(point: np.ndarray, target: np.ndarray) -> complex:
    """A point seen from the Earth's centre on the plane at `target`, as east + i north."""
    x, y, z = target[0], target[1], target[2]
    towards_axis = point[0] * x + point[1] * y
    east, north = point[1] * x - point[0] * y, point[2] * (x * x + y * y) - towards_axis * z
    height = towards_axis + point[2] * z
    return complex(east / height, north / height) if height > 0 else complex(np.nan, np.nan)


@njit(nogil=True, cache=True)
def _cross(first: complex, second: complex) -> float:
    return first.real * second.imag - first.imag * second.real
