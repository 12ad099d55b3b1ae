"""The float files that a box and a period need, from an Argo GDAC."""

from functools import partial
from pathlib import Path

import numpy as np

from geofish.core.axes import KM_PER_DEGREE
from geofish.core.errors import InputError
from geofish.core.steps import ONE_DAY, SECONDS
from geofish.sources.gdac import index_name, listed_profiles, read_index
from geofish.sources.profiles import profile_quantity, read_float
from geofish.sources.services.downloads import cached_download
from geofish.sources.services.request import Request
from geofish.sources.services.transfer import AbsentError, in_parallel

# The programme aims at a float in every 3° square; one lasts about four years.
KM2_FOR_A_FLOAT = 300**2
DAYS_OF_A_FLOAT = 1500
INDEX_BYTES, FLOAT_BYTES = 60e6, 3e6


def estimate(request: Request) -> float:
    west, east, south, north = request.box
    height = np.degrees(np.sin(np.radians(north)) - np.sin(np.radians(south)))
    at_a_time = (east - west) * height * KM_PER_DEGREE**2 / KM2_FOR_A_FLOAT
    days = (request.periods.ends - request.periods.starts).sum() / ONE_DAY
    return float(INDEX_BYTES + FLOAT_BYTES * at_a_time * (1 + days / DAYS_OF_A_FLOAT))


def open_request(request: Request) -> list[Path]:
    """Each float's file of all its cycles, fetched again whenever the index shows an update."""
    root, name = request.id.rstrip("/"), index_name([profile_quantity(request.variable.name)])
    (index,) = in_parallel(
        f"Downloading the index of {request.source}", [partial(_index, f"{root}/{name}", request)]
    )
    jobs = [
        partial(
            cached_download,
            f"{root}/dac/{whole}",
            np.datetime64(rows["date_update"].fillna(rows["date"]).max(), "s") + ONE_DAY,
            partial(_check, rows["float"].iloc[0], rows["date"].to_numpy()),
        )
        for whole, rows in listed_profiles(index, request.box, request.periods).groupby("whole")
    ]
    return [files[0] for files in in_parallel(f"Downloading {request.source}", jobs)]


def _index(url: str, request: Request) -> Path:
    fetch = partial(
        cached_download,
        final_from=request.final_from(request.periods.ends[-1]),
        check=lambda files: read_index(files[0]),
    )
    try:
        return fetch(f"{url}.gz")[0]
    except AbsentError:
        return fetch(url)[0]


def _check(number: str, dates: np.ndarray, files: list[Path]) -> None:
    profiles = read_float(files[0], [])
    if not np.all(profiles["float"] == int(number)):
        raise InputError(f"It holds the float {profiles['float'].values[0]}; expected {number}.")
    times = profiles["time"].values.astype(SECONDS)
    # The file of all cycles may be a few behind the index, and the last ones may be unplaced.
    if times.size and not profiles.attrs["dropped"] and times.max() + 60 * ONE_DAY < dates.max():
        raise InputError(
            f"It ends on {times.max()}, but the index lists a profile of {dates.max()}."
        )
