"""The nearest sea cells, for zones that a coarse product takes for land."""

import logging
from collections.abc import Callable
from typing import NamedTuple

import numpy as np
import shapely
from scipy.sparse import csr_array

from geofish.core.axes import KM_PER_DEGREE
from geofish.core.errors import listing
from geofish.spatial.zones.coverage import Coverage
from geofish.spatial.zones.globe import extent, turned_into

log = logging.getLogger("geofish")
# Cells up to this share of a cell's size further than the nearest count as equally near.
_AS_NEAR = 0.25


class Weights(NamedTuple):
    """Each zone's share of each flat cell, and how far it reached for them; 0 for its own."""

    shares: csr_array
    km: np.ndarray


def cells_in_reach(coverage: Coverage, zone: int, km: float) -> np.ndarray:
    return coverage.cells.touching(extent(coverage.zones[zone]).widened(km / KM_PER_DEGREE))


def with_nearest_sea(
    coverage: Coverage,
    is_sea: np.ndarray,
    km: float,
    variable: str,
    ever_valid: Callable[[np.ndarray, np.ndarray], np.ndarray],
) -> Weights:
    """A zone with no sea within `km` keeps its own cells, and so stays NaN.

    `is_sea` is flat, and from a few steps. `ever_valid` reads all steps, for rows and columns.
    """
    shares, reached = coverage.shares, np.zeros(len(coverage.names))
    doubtful = np.flatnonzero(shares @ is_sea.astype(np.float64) == 0).tolist()
    in_reach = {zone: cells_in_reach(coverage, zone, km) for zone in doubtful}
    if doubtful:
        around = np.concatenate([shares[doubtful].indices, *in_reach.values()])
        is_sea[around] = ever_valid(*np.divmod(around, coverage.cells.shape[1]))
    stranded = np.flatnonzero(shares @ is_sea.astype(np.float64) == 0).tolist()
    own = shares.tocoo()
    rows, cells, values = [own.row], [own.col], [own.data]
    for zone in stranded:
        near = in_reach[zone][is_sea[in_reach[zone]]]
        distances = _distances_km(coverage, zone, near) if len(near) else near
        if np.any(distances <= km):
            size = np.sqrt(coverage.cells.areas(near))
            is_taken = distances <= np.minimum(distances.min() + _AS_NEAR * size, km)
            # A cell that touches the zone is still marked as not its own.
            reached[zone] = max(distances[is_taken].max(), 0.001)
            rows.append(np.full(is_taken.sum(), zone))
            cells.append(near[is_taken])
            values.append(np.ones(is_taken.sum()))
    for has_found, outcome in (
        (True, f"It takes the nearest sea cells, up to {reached.max():.0f} km away"),
        (False, "It is left missing, as no sea cell is near enough"),
    ):
        if names := [coverage.names[zone] for zone in stranded if (reached[zone] > 0) == has_found]:
            message = "'%s' has no value in any cell of %s. %s (the limit is %g km)."
            log.warning(message, variable, listing(names), outcome, km)
    row, cell, value = map(np.concatenate, (rows, cells, values))
    value[: own.nnz][reached[own.row] > 0] = 0
    borrowed = csr_array((value, (row, cell)), shares.shape)
    borrowed.eliminate_zeros()
    return Weights(borrowed, reached)


def _distances_km(coverage: Coverage, zone: int, cells: np.ndarray) -> np.ndarray:
    """From a zone to the edge of each cell, on a plane that is true at the zone's latitude."""
    box = extent(coverage.zones[zone])
    scale = KM_PER_DEGREE * np.array([np.cos(np.radians((box.south + box.north) / 2)), 1])
    copies = shapely.MultiPolygon(turned_into(coverage.zones[zone], -540, 540))
    outlines = coverage.cells.outlines(cells)
    return shapely.distance(
        *(shapely.transform(s, lambda xy: xy * scale) for s in (copies, outlines))
    )
