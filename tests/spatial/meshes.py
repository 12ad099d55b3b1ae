"""Curvilinear grids, and a smooth field whose value is known anywhere."""

import numpy as np
import xarray as xr


def smooth(lon, lat):
    east, north = np.radians(lon), np.radians(lat)
    return 20 + 8 * np.sin(north) + 3 * np.cos(north) * np.sin(east + 0.5)


def on_mesh(lon, lat, values=None):
    values = smooth(lon, lat) if values is None else values
    return xr.DataArray(
        np.float32(values), {"lat": (("y", "x"), lat), "lon": (("y", "x"), lon)}, ("y", "x"), "sst"
    )


def rotated(degrees=30, centre=(180, 10), size=0.25, shape=(60, 80)):
    """A regional grid whose rows point so many degrees north of east."""
    y, x = (size * (index - np.mean(index)) for index in np.indices(shape))
    turned = (x + 1j * y) * np.exp(1j * np.radians(degrees))
    return (centre[0] + turned.real / np.cos(np.radians(centre[1])) + 180) % 360 - 180, centre[
        1
    ] + turned.imag


def displaced_pole(repeated=0, step=2):
    """A global grid whose poles lie 25° from the Earth's, with some columns repeated."""
    north, east = np.radians(
        np.meshgrid(
            np.arange(-90 + step / 2, 90, step),
            np.arange(0, 360 + step * repeated, step),
            indexing="ij",
        )
    )
    x, y, z, tilt = (
        np.cos(north) * np.cos(east),
        np.cos(north) * np.sin(east),
        np.sin(north),
        np.radians(25),
    )
    x, z = x * np.cos(tilt) + z * np.sin(tilt), z * np.cos(tilt) - x * np.sin(tilt)
    return np.degrees(np.arctan2(y, x)) - 100, np.degrees(np.arcsin(z))
