"""Copernicus Marine's zarr stores, through its own toolbox."""

import base64
import configparser
import logging
import netrc
import os
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from functools import partial
from math import prod
from pathlib import Path
from typing import Any
from urllib.parse import quote, quote_plus

import numpy as np

from geofish.core.errors import CredentialsError, GeofishError, ServiceError
from geofish.sources.computed import Window
from geofish.sources.services.remote import Reader, guarded, remote_source
from geofish.sources.services.request import Request
from geofish.sources.source import Source

_LAYOUTS = ("arco-geo-series", "arco-time-series", "static-arco")
_LOGIN_HOST = "auth.marine.copernicus.eu"
_HOW_TO_LOG_IN = (
    "Run `copernicusmarine login` once, or set COPERNICUSMARINE_SERVICE_USERNAME and "
    "COPERNICUSMARINE_SERVICE_PASSWORD. An account is free at https://data.marine.copernicus.eu/register"
)


def _credentials() -> tuple[str, str]:
    """From where the toolbox looks. Left to itself, it would prompt if it found none."""
    home = Path(os.environ.get("COPERNICUSMARINE_CREDENTIALS_DIRECTORY") or Path.home())
    saved = home / ".copernicusmarine" / ".copernicusmarine-credentials"
    found = [
        [os.environ.get(f"COPERNICUSMARINE_SERVICE_{part}") for part in ("USERNAME", "PASSWORD")]
    ]
    with suppress(OSError, ValueError, configparser.Error):
        settings = configparser.RawConfigParser()
        settings.read_string(base64.standard_b64decode(saved.read_bytes()).decode())
        found.append([settings.get("credentials", part) for part in ("username", "password")])
    with suppress(OSError, netrc.NetrcParseError):
        hosts = netrc.netrc(Path.home() / ("_netrc" if os.name == "nt" else ".netrc")).hosts
        found.append(list(hosts.get(_LOGIN_HOST, ("", "", ""))[::2]))
    for username, password in found:
        if username and password:
            return username, password
    raise CredentialsError(f"Copernicus Marine needs a login, and none was found. {_HOW_TO_LOG_IN}")


def require_access(request: Request) -> None:
    _credentials()


def open_request(request: Request) -> Source:
    """It is opened uncut: the toolbox's own cuts may differ from those asked for."""
    import copernicusmarine

    username, password = _credentials()
    with _explained(request), _quiet():
        catalogue = copernicusmarine.describe(
            dataset_id=request.id, disable_progress_bar=True, raise_on_error=True
        )
        versions = [
            v
            for p in catalogue.products
            for d in p.datasets
            if d.dataset_id == request.id
            for v in d.versions
        ]
        if not versions:
            raise copernicusmarine.DatasetNotFound(request.id)
        version = versions[0]
        part = version.get_part(request.entry.part)
        dataset = copernicusmarine.open_dataset(
            dataset_id=request.id,
            dataset_version=version.label,
            dataset_part=part.name,
            service=_cheapest_layout(part, request),
            username=username,
            password=password,
            vertical_axis="elevation",
            chunk_size_limit=0,
        )
    if part.arco_updating_start_date and "time" in dataset.dims:
        # From this date on, the producer is writing over the store.
        dataset = dataset.isel(
            time=slice(
                int(
                    np.sum(
                        dataset["time"].values < np.datetime64(part.arco_updating_start_date[:19])
                    )
                )
            )
        )
    label = request.id
    safe = guarded(dataset, label, request, partial(_guard, request), omits_empty_chunks=True)
    return remote_source(request, {label: safe}, version.label)


def _cheapest_layout(part: Any, request: Request) -> str:
    """Each store has the same values, in chunks that suit maps or that suit long series."""
    rows, columns = request.shape()
    counts = {"t": request.step_count, "z": request.levels, "y": rows, "x": columns}

    def values_sent(service: Any) -> float:
        axes = [
            c
            for v in service.variables
            if v.short_name == request.variable.name
            for c in v.coordinates
        ]
        return prod(counts.get(axis.axis, 1) + (axis.chunking_length or 1) - 1 for axis in axes)

    stores = [service for service in part.services if service.service_name in _LAYOUTS]
    if not stores:
        raise ServiceError(
            f"Copernicus Marine has no zarr store of {request.id} at present. Try again later."
        )
    return str(min(stores, key=values_sent).service_name)


def _guard(request: Request, read: Reader, window: Window) -> np.ndarray:
    with _explained(request):
        return read(window)


@contextmanager
def _explained(request: Request) -> Iterator[None]:
    """The toolbox's errors have no common base, and its addresses carry the user's name."""
    import copernicusmarine

    try:
        yield
    except GeofishError:
        raise
    except copernicusmarine.InvalidUsernameOrPassword:
        raise CredentialsError(
            f"Copernicus Marine refuses the username or password. {_HOW_TO_LOG_IN}"
        ) from None
    except copernicusmarine.CouldNotConnectToAuthenticationSystem:
        raise ServiceError(
            "Cannot reach Copernicus Marine's login. Check the connection, and try again."
        ) from None
    except copernicusmarine.DatasetNotFound:
        raise ServiceError(
            f"Copernicus Marine has no dataset {request.id}. If it was renamed, give "
            f"'{request.source}' its new `id` in a catalog."
        ) from None
    except Exception as error:
        text = str(error)
        for secret in (form(part) for part in _credentials() for form in (str, quote, quote_plus)):
            text = text.replace(secret, "***")
        raise ServiceError(
            f"Copernicus Marine failed on {request.id} ({type(error).__name__}: {text:.300}). "
            "Run the command again later; what has arrived is kept."
        ) from None


@contextmanager
def _quiet() -> Iterator[None]:
    logger = logging.getLogger("copernicusmarine")
    level = logger.level
    logger.setLevel(logging.WARNING)
    try:
        yield
    finally:
        logger.setLevel(level)
