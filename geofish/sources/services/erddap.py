"""A gridded dataset on an ERDDAP server, read window by window."""

import io
from functools import partial
from urllib.parse import quote
from xml.etree import ElementTree

import numpy as np
import xarray as xr

from geofish.core.errors import ServiceError, suggestion, without_secrets
from geofish.sources.computed import Window, computed
from geofish.sources.formats import AS_STORED
from geofish.sources.services import transfer
from geofish.sources.services.remote import as_passing, guarded, remote_source
from geofish.sources.services.request import Request
from geofish.sources.source import Source


def open_request(request: Request) -> Source:
    url, name = request.id, request.variable.name
    label = without_secrets(url)
    dims = _dimensions(url, name)
    axes = {
        dim: transfer.with_retries(partial(_reply, url, dim, dim)).variables[dim] for dim in dims
    }
    first = transfer.with_retries(
        partial(_window_reply, url, name, axes, dict.fromkeys(dims, slice(0, 1)))
    )

    def read(window: Window) -> np.ndarray:
        return _window_reply(url, name, axes, window)[name].values

    sizes = {dim: axis.size for dim, axis in axes.items()}
    variable = computed(sizes, read, first[name].attrs, dtype=first[name].dtype)
    dataset = xr.Dataset({name: variable}, xr.Coordinates(axes, indexes={}), first.attrs)
    return remote_source(
        request, {label: guarded(dataset, label, request, partial(as_passing, label))}
    )


def _dimensions(url: str, name: str) -> list[str]:
    try:
        root = ElementTree.fromstring(transfer.get(f"{url}.ncml"))
    except ElementTree.ParseError:
        raise ServiceError(
            f"{without_secrets(url)} does not describe itself as ERDDAP does; expected an `id` "
            "such as https://SERVER/erddap/griddap/DATASET."
        ) from None
    shapes = {part.get("name"): part.get("shape", "") for part in root.iterfind("{*}variable")}
    if name not in shapes:
        raise ServiceError(
            f"{without_secrets(url)} has no variable '{name}'. {suggestion(name, shapes)}"
        )
    return shapes[name].split()


def _window_reply(url: str, name: str, axes: dict[str, xr.Variable], window: Window) -> xr.Dataset:
    """By value, as a growing dataset may shift its indices. ERDDAP snaps to the nearest point."""
    wanted = {dim: axis.values[window[dim]] for dim, axis in axes.items()}
    ranges = "".join(
        f"[({float(values[0])!r}):1:({float(values[-1])!r})]" for values in wanted.values()
    )
    reply = _reply(url, name + ranges, name)
    for dim, values in wanted.items():
        if dim not in reply[name].dims or not np.array_equal(reply[dim].values, values):
            raise ServiceError(
                f"{without_secrets(url)} sent other {dim} values than the {len(values)} asked for, "
                f"from {values[0]} to {values[-1]}. Nothing of that reply was kept."
            )
    return reply


def _reply(url: str, query: str, name: str) -> xr.Dataset:
    """ERDDAP writes NetCDF-3, which scipy reads from memory, and refuses if it is cut short."""
    content = transfer.get(f"{url}.nc?{quote(query, safe='():')}")
    try:
        with xr.open_dataset(io.BytesIO(content), engine="scipy", **AS_STORED) as opened:
            reply = opened.load()
    except TypeError, ValueError, IndexError:
        reply = xr.Dataset()
    if name not in reply.variables:
        raise transfer.PassingError(
            f"What {without_secrets(url)} sent is not a whole NetCDF file with '{name}'."
        )
    return reply
