"""Zarr stores over HTTP: one at a given address, or CMIP6's by way of Pangeo's list of them."""

import asyncio
import re
from collections.abc import Iterable
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr
from zarr.abc.store import Store

from geofish.core.errors import (
    InputError,
    ServiceError,
    require_choice,
    suggestion,
    without_secrets,
)
from geofish.core.files import Location
from geofish.core.grid import GLOBE
from geofish.core.steps import ONE_DAY
from geofish.sources.formats import AS_STORED
from geofish.sources.services import transfer
from geofish.sources.services.downloads import cached_download
from geofish.sources.services.remote import as_passing, guarded, remote_source
from geofish.sources.services.request import Request
from geofish.sources.source import Source

FACETS = {
    "model": "source_id",
    "experiment": "experiment_id",
    "member": "member_id",
    "grid": "grid_label",
}
_COLUMNS = [*FACETS.values(), "table_id", "variable_id", "version", "zstore"]
_TABLES = {"month": "Omon", "year": "Oyr", "day": "Oday"}
SCENARIOS_START = np.datetime64("2015-01-01", "s")
LIST_LASTS = 30 * ONE_DAY


class _HttpStore(Store):
    """Reads by plain GET. Only a 404 means that a key is absent; any other failure is raised."""

    supports_writes = supports_deletes = supports_listing = False

    def __init__(self, url: str) -> None:
        super().__init__(read_only=True)
        self.url = url.replace("gs://", "https://storage.googleapis.com/", 1).rstrip("/")

    def __eq__(self, other: object) -> bool:
        return isinstance(other, _HttpStore) and other.url == self.url

    async def get(self, key: str, prototype: Any, byte_range: Any = None) -> Any:
        if byte_range is not None:
            raise ServiceError(f"{without_secrets(self.url)} is sharded; expected plain chunks.")
        try:
            return prototype.buffer.from_bytes(
                await asyncio.to_thread(transfer.get, f"{self.url}/{key}")
            )
        except transfer.AbsentError:
            return None

    async def get_partial_values(self, prototype: Any, key_ranges: Iterable) -> list:
        return [await self.get(key, prototype, part) for key, part in key_ranges]

    def _refuse(self, *arguments: Any) -> Any:
        raise ServiceError(
            f"{without_secrets(self.url)} has no consolidated metadata, and cannot be listed."
        )

    exists = set = delete = list = list_prefix = list_dir = _refuse  # type: ignore[assignment]


def require_access(request: Request) -> None:
    if request.entry.service == "cmip6":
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
    """CMIP6's chunks are whole maps with all their levels."""
    if request.entry.service != "cmip6":
        return request.bytes_in()
    return (
        request.bytes_in(GLOBE) * (request.variable.levels or request.entry.levels) / request.levels
    )


def open_request(request: Request) -> Source:
    urls, version = (
        _cmip6_stores(request) if request.entry.service == "cmip6" else ([request.id], "")
    )
    datasets: dict[Location, xr.Dataset] = {}
    for url in urls:
        label = without_secrets(url)
        try:
            store: Any = _HttpStore(url)
            dataset = xr.open_dataset(store, engine="zarr", consolidated=True, **AS_STORED)
        except (FileNotFoundError, ValueError, KeyError) as error:
            raise ServiceError(
                f"{label} is not a zarr store with consolidated metadata ({error!s:.150})."
            ) from None
        datasets[label] = guarded(
            dataset, label, request, partial(as_passing, label), omits_empty_chunks=True
        )
    return remote_source(request, datasets, version)


def _cmip6_stores(request: Request) -> tuple[list[str], str]:
    """The historical run and the scenario that goes on from it, of one member on one grid."""
    (files,) = transfer.in_parallel(
        f"Downloading the list of {request.source}",
        [partial(cached_download, request.id, np.datetime64("now", "s") - LIST_LASTS, _read_list)],
    )
    stores = _read_list(files)
    stores = stores[
        (stores["variable_id"] == request.variable.name)
        & (stores["table_id"] == _TABLES.get(request.step))
    ]
    experiment = str(request.select.get("experiment", "historical"))
    # A member is chosen among those of the whole run, so that it does not depend on the period.
    run = ["historical", experiment] if experiment.startswith("ssp") else [experiment]
    for facet, values in [
        ("model", [request.select["model"]]),
        ("experiment", run),
        *((f, [request.select[f]]) for f in ("member", "grid") if f in request.select),
    ]:
        for value in values:
            if str(value) not in set(known := sorted(stores[FACETS[facet]].unique())):
                raise InputError(
                    f"CMIP6 has no '{request.variable.name}' with the {facet} '{value}'. "
                    f"{suggestion(value, known)}"
                )
        stores = stores[stores[FACETS[facet]].isin([str(value) for value in values])]
    whole = [
        key
        for key, rows in stores.groupby(["member_id", "grid_label"])
        if set(rows["experiment_id"]) == set(run)
    ]
    if not whole:
        raise InputError(
            f"No member of {request.select['model']} has '{request.variable.name}' in all of {run}."
        )
    member, grid = min(
        whole,
        key=lambda key: ([int(n) for n in re.findall(r"\d+", key[0])], key[1] != "gr", key[1]),
    )
    chosen = stores[(stores["member_id"] == member) & (stores["grid_label"] == grid)].sort_values(
        "version"
    )
    latest = chosen.drop_duplicates("experiment_id", keep="last").sort_values("experiment_id")
    versions = ", ".join(f"{row.experiment_id} v{row.version}" for row in latest.itertuples())
    return list(latest["zstore"]), f"{request.select['model']} {member} {grid}: {versions}"


def _read_list(files: list[Path]) -> pd.DataFrame:
    try:
        return pd.read_csv(files[0], usecols=_COLUMNS, dtype=str)
    except ValueError as error:
        raise InputError(f"It is not a list of CMIP6 stores ({error!s:.150}).") from None
