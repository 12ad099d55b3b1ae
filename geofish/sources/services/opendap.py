"""Datasets on an OPeNDAP server, read window by window and decoded by OPeNDAP's own pydap.

The NetCDF library can open these too, but takes the lost end of a reply for values.
"""

import io
from collections.abc import Callable
from functools import partial
from typing import Any
from urllib.parse import quote

import numpy as np
import xarray as xr
from pydap.handlers.dap import unpack_dap2_data
from pydap.model import BaseType, GridType
from pydap.parsers.das import parse_das
from pydap.parsers.dds import dds_to_dataset

from geofish.core.errors import ServiceError, without_secrets
from geofish.core.files import Location
from geofish.sources.computed import Window, computed
from geofish.sources.services import transfer
from geofish.sources.services.remote import as_passing, guarded, remote_source
from geofish.sources.services.request import Request
from geofish.sources.services.urls import addresses, require_months_in_order
from geofish.sources.source import Source


def open_request(request: Request) -> Source:
    urls = list(addresses(request))
    jobs = [partial(_opened, request, url) for url in urls]
    opened = zip(urls, transfer.in_parallel(f"Opening {request.source}", jobs), strict=True)
    datasets: dict[Location, xr.Dataset] = {
        without_secrets(url): dataset for url, dataset in opened if dataset is not None
    }
    if not datasets:
        first = without_secrets(urls[0])
        raise transfer.AbsentError(f"Nothing of '{request.source}' is there, such as {first}.")
    source = remote_source(request, datasets)
    require_months_in_order(source, request)
    return source


def _opened(request: Request, url: str) -> xr.Dataset | None:
    try:
        structure = transfer.with_retries(partial(_parsed, f"{url}.dds", dds_to_dataset))
    except transfer.AbsentError:
        if request.partial:
            return None
        raise
    attributes = transfer.with_retries(partial(_parsed, f"{url}.das", parse_das))
    arrays = {
        name: part.array if isinstance(part, GridType) else part
        for name, part in structure.items()
        if isinstance(part, BaseType | GridType)
    }
    axes: dict[str, np.ndarray] = {}
    variables = {
        name: computed(
            dict(zip(array.dims, array.shape, strict=True)),
            partial(_read, url, name, axes),
            attributes.get(name, {}),
            dtype=array.dtype.newbyteorder("="),
        )
        for name, array in arrays.items()
        if array.dtype.kind in "iuf" and len(set(array.dims)) == len(array.shape) > 0
    }
    named = {
        n for values in variables.values() for n in values.attrs.get("coordinates", "").split()
    }
    coords = {
        name: variables.pop(name)
        for name in list(variables)
        if name in named or variables[name].dims == (name,)
    }
    dataset = xr.Dataset(variables, xr.Coordinates(coords, indexes={}), attributes.get("NC_GLOBAL"))
    label = without_secrets(url)
    safe = guarded(dataset, label, request, partial(as_passing, label))
    axes |= {str(name): values.values for name, values in safe.coords.items() if name in safe.dims}
    return safe


def _read(url: str, name: str, axes: dict[str, np.ndarray], window: Window) -> np.ndarray:
    """A reply may bring its coordinates along, and then they must be those asked for."""
    ranges = "".join(f"[{part.start}:1:{part.stop - 1}]" for part in window.values())
    reply = _parsed(f"{url}.dods?{quote(name + ranges, safe=':')}", _decoded)
    parts = dict(reply[name].items()) if isinstance(reply[name], GridType) else {name: reply[name]}
    values = np.asarray(parts.pop(name).data)
    is_as_asked = values.shape == tuple(part.stop - part.start for part in window.values()) and all(
        np.array_equal(parts[dim].data, axes[dim][window[dim]]) for dim in set(parts) & set(axes)
    )
    if not is_as_asked:
        raise ServiceError(
            f"{without_secrets(url)} sent other cells or times of '{name}' than were asked for. "
            "It may have been updated meanwhile; run the command again."
        )
    return values.astype(values.dtype.newbyteorder("="), copy=False)


def _decoded(text: str) -> Any:
    structure, _, values = text.partition("\nData:\n")
    reply = dds_to_dataset(structure)
    reply.data = unpack_dap2_data(io.BytesIO(values.encode("latin-1")), reply)
    return reply


def _parsed(url: str, parse: Callable[[str], Any]) -> Any:
    text = transfer.get(url).decode("latin-1")
    try:
        return parse(text)
    except Exception:
        # pydap's parsers raise a bare Exception.
        raise transfer.PassingError(
            f"What {without_secrets(url)} sent is not a whole OPeNDAP reply."
        ) from None
