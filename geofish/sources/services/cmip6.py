"""CMIP6 runs, found in Pangeo's list of zarr stores."""

import re
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd

from geofish.core.errors import InputError, require_choice, suggestion
from geofish.core.grid import GLOBE
from geofish.core.steps import ONE_DAY
from geofish.sources.services.downloads import cached_download
from geofish.sources.services.request import Request
from geofish.sources.services.transfer import in_parallel
from geofish.sources.services.zarr_stores import open_stores
from geofish.sources.source import Source

FACETS = {
    "model": "source_id",
    "experiment": "experiment_id",
    "member": "member_id",
    "grid": "grid_label",
}
SCENARIOS_START = np.datetime64("2015-01-01", "s")
LIST_LASTS = 30 * ONE_DAY
_COLUMNS = [*FACETS.values(), "table_id", "variable_id", "version", "zstore"]
_TABLES = {"month": "Omon", "year": "Oyr", "day": "Oday"}


def require_access(request: Request) -> None:
    for key in request.select:
        require_choice("key of `select`", key, FACETS)
    if "model" not in request.select:
        raise InputError(
            "Say which CMIP6 run is meant, such as `select: "
            "{model: GFDL-ESM4, experiment: ssp245}`."
        )
    if request.periods.ends[-1] > SCENARIOS_START and "experiment" not in request.select:
        raise InputError(
            "CMIP6's historical runs end in 2014. Name what follows, such as `select: "
            "{experiment: ssp245}`."
        )


def estimate(request: Request) -> float:
    """The chunks are whole maps with all their levels."""
    levels = request.variable.levels or request.entry.levels
    return request.bytes_in(GLOBE) * levels / request.levels


def open_request(request: Request) -> Source:
    """The historical run and the scenario that goes on from it, of one member on one grid."""
    experiment = str(request.select.get("experiment", "historical"))
    # A member is chosen among those of the whole run, so that it does not depend on the period.
    run = ["historical", experiment] if experiment.startswith("ssp") else [experiment]
    stores = _matching_stores(request, run)
    members = dict(iter(stores.groupby(["member_id", "grid_label"])))
    whole = [key for key, rows in members.items() if set(rows["experiment_id"]) == set(run)]
    model = request.select["model"]
    if not whole:
        raise InputError(f"No member of {model} has '{request.variable.name}' in all of {run}.")
    member, grid = min(whole, key=_preference)
    by_version = members[member, grid].sort_values(["experiment_id", "version"])
    latest = by_version.drop_duplicates("experiment_id", keep="last")
    versions = ", ".join(f"{row.experiment_id} v{row.version}" for row in latest.itertuples())
    return open_stores(request, list(latest["zstore"]), f"{model} {member} {grid}: {versions}")


def _preference(key: tuple[str, str]) -> tuple:
    member, grid = key
    return [int(number) for number in re.findall(r"\d+", member)], grid != "gr", grid


def _matching_stores(request: Request, run: list[str]) -> pd.DataFrame:
    fetch = partial(cached_download, request.id, np.datetime64("now", "s") - LIST_LASTS, _read_list)
    stores = _read_list(in_parallel(f"Downloading the list of {request.source}", [fetch])[0])
    name, table = request.variable.name, _TABLES.get(request.step)
    stores = stores[(stores["variable_id"] == name) & (stores["table_id"] == table)]
    wanted = {facet: [str(value)] for facet, value in request.select.items()} | {"experiment": run}
    for facet in [facet for facet in FACETS if facet in wanted]:
        known = sorted(stores[FACETS[facet]].unique())
        for value in [value for value in wanted[facet] if value not in known]:
            raise InputError(
                f"CMIP6 has no '{name}' with the {facet} '{value}'. {suggestion(value, known)}"
            )
        stores = stores[stores[FACETS[facet]].isin(wanted[facet])]
    return stores


def _read_list(files: list[Path]) -> pd.DataFrame:
    try:
        return pd.read_csv(files[0], usecols=_COLUMNS, dtype=str)
    except ValueError as error:
        raise InputError(f"It is not a list of CMIP6 stores ({error!s:.150}).") from None
