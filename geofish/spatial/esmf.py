"""Weights from xESMF. It supplies only the matrix, which geofish's own kernel applies."""

import warnings
from importlib.util import find_spec
from math import ceil

import numpy as np
import xarray as xr
from scipy.sparse import csr_array, eye_array, kron

from geofish.core.errors import MissingExtraError
from geofish.core.grid import Grid
from geofish.spatial.mesh import Mesh

# ESMF joins corners by great circles. Over this many degrees they stay within 30 m of a parallel.
LONGEST_EDGE = 0.5


def conservative_weights(mesh: Mesh, grid: Grid) -> csr_array:
    """Share of each target's area in each cell of the mesh."""
    corners = mesh.corners()
    is_known = np.isfinite(corners[..., 0])
    is_closed = is_known[:-1, :-1] & is_known[1:, :-1] & is_known[:-1, 1:] & is_known[1:, 1:]
    source = _described(mesh.points, is_closed & np.isfinite(mesh.lat))
    source = source.assign_coords(_positions(corners, "_b"))

    strips = ceil(grid.resolution / LONGEST_EDGE)
    edges = np.linspace(grid.west, grid.east, strips * grid.shape[1] + 1)
    target = {"lon": (edges[:-1] + edges[1:]) / 2, "lon_b": edges}
    target |= {"lat": grid.lat, "lat_b": grid.lat_edges}
    mean_of_strips = kron(eye_array(np.prod(grid.shape)), np.full((1, strips), 1 / strips), "csr")
    return csr_array(mean_of_strips @ _weights(source, target, "conservative", is_circle=False))


def patch_weights(mesh: Mesh, grid: Grid) -> csr_array:
    source = _described(mesh.points, np.isfinite(mesh.lat))
    return _weights(source, {"lon": grid.lon, "lat": grid.lat}, "patch", is_circle=mesh.is_circle)


def _described(centres: np.ndarray, is_used: np.ndarray) -> xr.Dataset:
    return xr.Dataset({"mask": (("y", "x"), is_used.astype(np.int32))}, _positions(centres, ""))


def _positions(points: np.ndarray, suffix: str) -> dict[str, tuple]:
    """ESMF wants a position even for a masked cell, so an unknown one takes its neighbour's."""
    from scipy.ndimage import distance_transform_edt

    is_unknown = np.isnan(points[..., 0])
    nearest = distance_transform_edt(is_unknown, return_distances=False, return_indices=True)
    x, y, z = np.moveaxis(points[tuple(nearest)], -1, 0)
    angles = {"lon": np.arctan2(y, x), "lat": np.arctan2(z, np.hypot(x, y))}
    dims = (f"y{suffix}", f"x{suffix}")
    return {f"{name}{suffix}": (dims, np.degrees(angle)) for name, angle in angles.items()}


def _weights(source: xr.Dataset, target: dict, method: str, *, is_circle: bool) -> csr_array:
    if find_spec("xesmf") is None:
        kind = "from a curvilinear grid " if method == "conservative" else ""
        raise MissingExtraError(
            f"Regridding {kind}by the {method} method needs xESMF, which pip cannot install. Run "
            "`conda install -c conda-forge xesmf`, or choose `regrid: linear` or `nearest`, which "
            "sample the data at each cell's centre."
        )
    import xesmf

    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Input array is not F_CONTIGUOUS")
        regridder = xesmf.Regridder(
            source,
            xr.Dataset(coords=target),
            method,
            periodic=is_circle,
            ignore_degenerate=True,
            unmapped_to_nan=False,
        )
    weights = csr_array(regridder.weights.data.tocsr())
    weights.data = np.nan_to_num(weights.data)
    weights.eliminate_zeros()
    return weights
