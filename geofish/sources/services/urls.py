"""Files at plain addresses, one for the whole dataset or for each year, month or day."""

import re
from dataclasses import replace
from functools import partial
from pathlib import Path

import numpy as np

from geofish.core.cache import NEVER
from geofish.core.errors import InputError, ServiceError, require_extra, without_secrets
from geofish.core.grid import GLOBE
from geofish.core.period import parse_when
from geofish.core.steps import ONE_DAY, SECONDS, Spans, all_seasons, format_time, season_spans
from geofish.sources.fields import list_fields, open_source
from geofish.sources.services.downloads import cached_download, download_folder, held_files
from geofish.sources.services.request import Request
from geofish.sources.services.transfer import AbsentError, in_parallel
from geofish.sources.source import Source


def addresses(request: Request) -> dict[str, Spans]:
    """Each address that the request needs, with the steps wanted from it; any base file first."""
    base = request.entry.base
    months = season_spans(all_seasons("month")[: request.step_count], "month")
    steps = request.steps if request.is_series else months
    wanted: dict[str, list[int]] = {_filled(base.id, request, steps.starts[0]): []} if base else {}
    for number, start in enumerate(steps.starts):
        if not base or start >= parse_when(base.end)[1]:
            wanted.setdefault(_filled(request.id, request, start), []).append(number)
    return {url: Spans(steps.starts[used], steps.ends[used]) for url, used in wanted.items()}


def _filled(template: str, request: Request, time: np.datetime64) -> str:
    year, month, day = format_time(time, "day").split("-")
    day_of_year = (time - np.datetime64(year, "s")) // ONE_DAY + 1
    values = {"year": year, "month": month, "day": day, "day_of_year": f"{day_of_year:03}"}
    values["name"] = request.variable.request or request.variable.name
    return re.sub(r"\{(\w*)\}", lambda found: values[found[1]], template)


def _final_from(request: Request, steps: Spans) -> np.datetime64 | None:
    return request.final_from(steps.ends[-1]) if len(steps.ends) else None


def require_access(request: Request) -> None:
    if re.search(r"\.hdf(\.gz)?$", request.id):
        require_extra("pyhdf", "hdf4", f"The source '{request.source}'")
    if re.search(r"\.gri?b2?(\.gz)?$", request.id):
        require_extra("cfgrib", "grib", f"The source '{request.source}'")


def estimate(request: Request) -> float:
    wanted = addresses(request)
    entry = request.entry
    usual = 1e6 * entry.file_mb if entry.file_mb else request.bytes_in(GLOBE) / len(wanted)
    return sum(
        1e6 * entry.base.file_mb if entry.base and not len(steps.starts) else usual
        for url, steps in wanted.items()
        if not held_files(download_folder(url), _final_from(request, steps))
    )


def open_request(request: Request) -> Source:
    wanted = addresses(request)
    dates = {url: _final_from(request, steps) for url, steps in wanted.items()}
    source = _opened(request, wanted, dates)
    require_months_in_order(source, request)
    if "time" not in source.coords:
        return source
    # A file that lacked some steps when it was downloaded may have gained them since.
    held = source.coords["time"][1].astype(SECONDS)
    behind = [url for url, steps in wanted.items() if not np.isin(steps.starts, held).all()]
    return _opened(request, wanted, dates | dict.fromkeys(behind, NEVER)) if behind else source


def _opened(
    request: Request, wanted: dict[str, Spans], dates: dict[str, np.datetime64 | None]
) -> Source:
    jobs = [partial(_files, request, url, steps, dates[url]) for url, steps in wanted.items()]
    files = [file for own in in_parallel(f"Downloading {request.source}", jobs) for file in own]
    if not files:
        first = without_secrets(next(iter(wanted)))
        raise AbsentError(f"None of the files of '{request.source}' is there, such as {first}.")
    return open_source(files, request.variable.name, request.options)


def require_months_in_order(source: Source, request: Request) -> None:
    is_by_month = request.step == "climatology" and "{month}" in request.id
    if is_by_month and (
        "month" not in source.coords or np.any(np.diff(source.array.file_of_step) != 1)
    ):
        raise ServiceError(
            f"The files of '{request.source}' are not dated as the months that their names say."
        )


def _files(
    request: Request, url: str, steps: Spans, final_from: np.datetime64 | None
) -> list[Path]:
    try:
        return cached_download(url, final_from, partial(_check, request, steps))
    except AbsentError:
        if request.partial:
            return []
        raise


def _check(request: Request, steps: Spans, files: list[Path]) -> None:
    """A file must open, and one whose address is dated must be of that date."""
    names = list_fields(files, request.options)
    if not names:
        raise InputError("It holds no field.")
    if not (request.is_series and "{year}" in request.id and len(steps.starts)):
        return
    # A file that builds on a base cannot give the variable alone, but its other ones are dated too.
    name, options = (
        (names[0], replace(request.options, quantity="other"))
        if request.entry.base
        else (request.variable.name, request.options)
    )
    times = open_source(files, name, options).coords["time"][1]
    unit = (
        request.step
        if re.search("{day", request.id)
        else "month"
        if "{month}" in request.id
        else "year"
    )
    first, last, wanted = (
        format_time(time, unit) for time in (times[0], times[-1], steps.starts[0])
    )
    if not first <= wanted <= last:
        raise InputError(f"It runs from {first} to {last}; expected {wanted}.")
