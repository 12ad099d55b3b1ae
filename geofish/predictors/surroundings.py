"""The sites in order of distance from some places, to be weighted at any bandwidth."""

from typing import NamedTuple

import numpy as np

from geofish.core.compiling import njit
from geofish.predictors.places import JUST_OVER


class Weights(NamedTuple):
    """(place, rank): the first `ends` sites around each place, and their `values`."""

    ranked: np.ndarray
    site_bits: np.uint64
    ends: np.ndarray
    values: np.ndarray

    def sums(self, of_sites: np.ndarray, power: int = 1) -> np.ndarray:
        """(place, column): each column's weighted sum."""
        return _sums(*self[:3], self.values if power == 1 else self.values**power, of_sites)


class Surroundings:
    """Each distance carries its site's number in its last bits, so one plain sort ranks both.

    For a million sites, that changes a distance by 2 parts in 10¹⁰.
    """

    def __init__(self, apart: np.ndarray, counts: np.ndarray | None) -> None:
        """With the sites' `counts` of rows, a bandwidth is a number of rows; else a distance.

        `apart`, which is (place, site), is used up.
        """
        self.site_bits = np.uint64(2 ** apart.shape[1].bit_length() - 1)
        self.ranked, self.counts = apart.view(np.uint64), counts
        _number(self.ranked, self.site_bits)
        self.ranked.sort(axis=1)

    @property
    def apart(self) -> np.ndarray:
        return (self.ranked & ~self.site_bits).view(np.float64)

    def weights(self, bandwidth: float, kernel: str) -> Weights:
        reach = np.full(len(self.ranked), float(bandwidth))
        if self.counts is not None:
            last = _last_within(self.ranked, self.site_bits, self.counts, float(bandwidth))
            reach = JUST_OVER * (last & ~self.site_bits).view(np.float64)
        inverse = 1 / np.maximum(reach, 1e-100)
        if kernel == "bisquare":
            return Weights(
                self.ranked, self.site_bits, *_bisquare(self.ranked, self.site_bits, inverse)
            )
        scaled = self.apart * inverse[:, None]
        values = np.exp(-0.5 * scaled**2 if kernel == "gaussian" else -scaled)
        return Weights(self.ranked, self.site_bits, np.full(len(values), values.shape[1]), values)


@njit(nogil=True, cache=True)
def _number(ranked: np.ndarray, site_bits: np.uint64) -> None:
    for row in ranked:
        for site in range(len(row)):
            row[site] = row[site] & ~site_bits | np.uint64(site)


@njit(nogil=True, cache=True)
def _last_within(
    ranked: np.ndarray, site_bits: np.uint64, counts: np.ndarray, rows: float
) -> np.ndarray:
    """It is never the nearest site, which with all the rows would leave a bandwidth of nothing."""
    last, most = np.empty(len(ranked), np.uint64), counts.max()
    for place, row in enumerate(ranked):
        rank, total = (
            (int(np.ceil(rows)) - 1, rows) if most == 1 else (0, counts[row[0] & site_bits])
        )
        while total < rows and rank + 1 < len(row):
            rank += 1
            total += counts[row[rank] & site_bits]
        last[place] = row[min(max(rank, 1), len(row) - 1)]
    return last


@njit(nogil=True, cache=True)
def _bisquare(
    ranked: np.ndarray, site_bits: np.uint64, inverse_reach: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    limits, ends = (1 / inverse_reach).view(np.uint64), np.empty(len(ranked), np.int64)
    for place, row in enumerate(ranked):
        ends[place] = np.searchsorted(row, limits[place] | site_bits, side="right")
    values = np.empty((len(ranked), ends.max()))
    for place, row in enumerate(values):
        bits = row.view(np.uint64)
        for rank in range(len(row)):
            bits[rank] = ranked[place, rank] & ~site_bits
        for rank in range(len(row)):
            row[rank] = max(1 - (row[rank] * inverse_reach[place]) ** 2, 0) ** 2
    return ends, values


@njit(nogil=True, cache=True, fastmath=True)
def _sums(
    ranked: np.ndarray,
    site_bits: np.uint64,
    ends: np.ndarray,
    weights: np.ndarray,
    of_sites: np.ndarray,
) -> np.ndarray:
    """Four sites at a time, so that the sums are stored a quarter as often."""
    sums = np.zeros((len(ranked), of_sites.shape[1]))
    for place, total in enumerate(sums):
        row, own, whole = ranked[place], weights[place], ends[place] // 4 * 4
        for rank in range(0, whole, 4):
            a, b = row[rank] & site_bits, row[rank + 1] & site_bits
            c, d = row[rank + 2] & site_bits, row[rank + 3] & site_bits
            wa, wb, wc, wd = own[rank], own[rank + 1], own[rank + 2], own[rank + 3]
            for n in range(len(total)):
                total[n] += (
                    wa * of_sites[a, n]
                    + wb * of_sites[b, n]
                    + wc * of_sites[c, n]
                    + wd * of_sites[d, n]
                )
        for rank in range(whole, ends[place]):
            for n in range(len(total)):
                total[n] += own[rank] * of_sites[row[rank] & site_bits, n]
    return sums
