"""The module that speaks to each kind of service, loaded when it is needed."""

from collections.abc import Callable
from importlib import import_module
from typing import Any, NamedTuple

from geofish.sources.catalog import Entry
from geofish.sources.services.request import Request

_MODULES = {"url": "urls", "zarr": "zarr_stores"}


class Service(NamedTuple):
    """Only `open_request` uses the network. It gives a `Source`, or for Argo the floats' files.

    `require_access` refuses if a login or a library is missing. `estimate` is in bytes.
    """

    open_request: Callable[[Request], Any]
    require_access: Callable[[Request], None]
    estimate: Callable[[Request], float]


def service_of(entry: Entry) -> Service:
    module = import_module(f"{__package__}.{_MODULES.get(entry.service, entry.service)}")
    return Service(
        module.open_request,
        getattr(module, "require_access", lambda request: None),
        getattr(module, "estimate", Request.bytes_in),
    )
