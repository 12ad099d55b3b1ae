"""Zarr stores over HTTP."""

import asyncio
from collections.abc import Iterable
from functools import partial
from typing import Any

import xarray as xr
from zarr.abc.store import Store

from geofish.core.errors import (
    ServiceError,
    without_secrets,
)
from geofish.core.files import Location
from geofish.sources.formats import AS_STORED
from geofish.sources.services import transfer
from geofish.sources.services.remote import as_passing, guarded, remote_source
from geofish.sources.services.request import Request
from geofish.sources.source import Source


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


def open_request(request: Request) -> Source:
    return open_stores(request, [request.id], "")


def open_stores(request: Request, urls: list[str], version: str) -> Source:
    """Stores that follow one another in time, as one series."""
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
