"""ERA5 from the Climate Data Store, in pieces that are checked against their requests."""

from dataclasses import replace
from functools import partial
from math import ceil, floor, prod
from pathlib import Path
from typing import Any

import numpy as np
import xarray as xr

from geofish.core.axes import wrap_longitudes
from geofish.core.errors import InputError, ServiceError, listing
from geofish.core.grid import Box, describe_box
from geofish.core.hashes import code_digest, digest
from geofish.core.quantities import identify_quantity
from geofish.core.steps import ONE_DAY, SECONDS, floor_time, format_time, shift_time, step_range
from geofish.core.writing import atomic_file, remove_folder
from geofish.sources.fields import open_source
from geofish.sources.formats import NETCDF_LOCK
from geofish.sources.options import FileOptions
from geofish.sources.services import transfer
from geofish.sources.services.cds_jobs import TooLargeError, credentials, finished_job
from geofish.sources.services.downloads import checked_download, download_folder, held_files, kept
from geofish.sources.services.request import BYTES_IN_A_VALUE, Request
from geofish.sources.source import Source

MOST_VALUES_IN_A_PIECE = 30_000_000
# ERA5 is published this long after the event.
DELAY = 5 * ONE_DAY


def require_access(request: Request) -> None:
    credentials()


def estimate(request: Request) -> float:
    lacking = [piece for piece in _pieces(request) if not held_files(*_place_of(request, piece))]
    maps = sum(len(_labels(request, piece)) for piece in lacking)
    return float(BYTES_IN_A_VALUE * prod(request.shape()) * maps)


def open_request(request: Request) -> Source:
    pieces = _pieces(request)
    if not pieces:
        raise transfer.AbsentError(
            f"'{request.source}' is published {DELAY} after the event. End the period sooner."
        )
    jobs = [
        partial(kept, *_place_of(request, piece), partial(_make, request, piece))
        for piece in pieces
    ]
    files = [
        file for own in transfer.in_parallel(f"Downloading {request.source}", jobs) for file in own
    ]
    return open_source(files, None, FileOptions(step=request.step))


def _pieces(request: Request) -> list[np.ndarray]:
    """The months of each year, or the days of each month: a request's lists multiply out."""
    steps = request.steps
    if request.step == "month":
        units, ends, whole, most = steps.starts, steps.ends, "year", 12
    else:
        # An hour's total is stamped at its end, so a day's last one is in the next day.
        units = np.unique(
            floor_time(steps.ends if request.variable.accumulated else steps.starts, "day")
        )
        ends, whole = units + ONE_DAY, "month"
        most = max(MOST_VALUES_IN_A_PIECE // (24 * prod(request.shape())), 1)
    units = units[ends + DELAY <= np.datetime64("now", "s")]
    groups = np.split(units, np.flatnonzero(np.diff(floor_time(units, whole)).astype(np.int64)) + 1)
    return [group[start : start + most] for group in groups for start in range(0, len(group), most)]


def _labels(request: Request, piece: np.ndarray) -> np.ndarray:
    """The start of each step that a piece should hold."""
    if request.step == "month":
        return piece
    hours = np.concatenate([step_range(day, day + ONE_DAY, "hour").starts for day in piece])
    return shift_time(hours, "hour", -int(request.variable.accumulated))


def _place_of(request: Request, piece: np.ndarray) -> tuple[Path, np.datetime64 | None]:
    identity = [_inputs(request, piece, area) for area in _areas(request)]
    end = shift_time(_labels(request, piece)[-1:], request.step, 1)[0]
    return download_folder(
        request.id, identity, request.options, code_digest("core", "sources")
    ), request.final_from(end)


def _areas(request: Request) -> list[Box]:
    """The box, out to whole cells, in parts that keep to either side of 180°."""
    size = request.entry.degrees or 0.25
    west, south = (floor(edge / size) * size for edge in (request.box.west, request.box.south))
    east, north = (ceil(edge / size) * size for edge in (request.box.east, request.box.north))
    start = -180.0 if east - west >= 360 - size else float(wrap_longitudes(np.array(west), -180))
    stop = start + min(east - west, 360 - size)
    parts = [(start, stop)] if stop < 180 else [(start, 180 - size), (-180, stop - 360)]
    return [
        Box(*(round(edge, 6) for edge in (*part, max(south, -90), min(north, 90))))
        for part in parts
    ]


def _inputs(request: Request, piece: np.ndarray, area: Box) -> dict[str, Any]:
    years, months, days = zip(*(format_time(unit, "day").split("-") for unit in piece), strict=True)
    inputs: dict[str, Any] = {
        "product_type": ["monthly_averaged_reanalysis"],
        "variable": [request.variable.request or request.variable.name],
        "year": [years[0]],
        "month": sorted(set(months)),
        "time": ["00:00"],
        "area": [area.north, area.west, area.south, area.east],
        "data_format": "netcdf",
        "download_format": "unarchived",
    }
    if request.step != "month":
        inputs |= {
            "product_type": ["reanalysis"],
            "day": list(days),
            "time": [f"{hour:02}:00" for hour in range(24)],
        }
    return inputs


def _make(request: Request, piece: np.ndarray, new: Path) -> list[Path]:
    """One tidy file from the replies on both sides of 180°."""
    sides = [_retrieved(request, piece, area, new) for area in _areas(request)]
    for side in sides[1:]:
        side["lon"] = side["lon"] + 360
    field = xr.concat(sides, "lon", join="inner")
    has_values = field.notnull().any()
    if has_values:
        with NETCDF_LOCK, atomic_file(new / "piece.nc") as temporary:
            field.to_netcdf(temporary, encoding={field.name: {"zlib": True, "complevel": 1}})
    for folder in new.parent.glob("reply-*"):
        remove_folder(folder)
    if not has_values:
        raise ServiceError(
            f"The Climate Data Store sent no value in {request.box}. It may be all land."
        )
    return [new / "piece.nc"]


def _retrieved(request: Request, piece: np.ndarray, area: Box, new: Path) -> xr.DataArray:
    inputs = _inputs(request, piece, area)
    folder = new.parent / f"reply-{digest(inputs)}"
    read = partial(_as_asked, request, piece, area)

    def make(target: Path) -> list[Path]:
        url, size = finished_job(request, inputs, folder / "job")
        try:
            return checked_download(url, folder / "partial", target, read, size)
        except transfer.RefusedError:
            (folder / "job").unlink()
            raise

    try:
        files = kept(folder, _place_of(request, piece)[1], make)
    except TooLargeError:
        if len(piece) == 1:
            raise
        halves = np.array_split(piece, 2)
        return xr.concat(
            [_retrieved(request, half, area, new) for half in halves], "time", join="exact"
        )
    with NETCDF_LOCK:
        return read(files)


def _as_asked(request: Request, piece: np.ndarray, area: Box, files: list[Path]) -> xr.DataArray:
    """The reply's field, if it has the times and the box that were asked for, and no empty map."""
    source = open_source(files, request.variable.name, replace(request.options, step=request.step))
    if set(source.coords) != {"time", "lat", "lon"}:
        raise InputError(
            f"It has the dimensions {listing(source.coords)}; expected a series of maps."
        )
    times, lat, lon = (source.coords[dim][1] for dim in ("time", "lat", "lon"))
    wanted, times = _labels(request, piece), times.astype(SECONDS)
    if not np.array_equal(times, wanted):
        found, expected = (
            f"{len(steps)} step(s) from {format_time(steps[0], request.step)} to "
            f"{format_time(steps[-1], request.step)}"
            for steps in (times, wanted)
        )
        raise InputError(f"It has {found}; expected {expected}.")
    edges = (lon[0], lon[-1], lat[0], lat[-1])
    if not np.allclose(edges, area, rtol=0, atol=1e-3) or (len(lat), len(lon)) != tuple(
        round(span / (request.entry.degrees or 0.25)) + 1
        for span in (area.north - area.south, area.east - area.west)
    ):
        raise InputError(
            f"It has {len(lat)} × {len(lon)} points in {describe_box(*edges)}; expected all of "
            f"{area}."
        )
    field = source.field().compute(scheduler="synchronous")
    is_empty = np.isnan(field.values).all(axis=(1, 2))
    # One side of 180° may be all land, but then it is at every time.
    quantity = identify_quantity(field.name, field.attrs)
    may_be_land = quantity and quantity.is_marine and len(_areas(request)) > 1
    if is_empty.any() and not (is_empty.all() and may_be_land):
        raise InputError(f"It has no value in {format_time(times[is_empty][0], request.step)}.")
    return field
