"""Simulated files with the habits of particular producers."""

import numpy as np
import xarray as xr


def boa_file(path, temperature):
    """Pressure levels, an undeclared fill value, and a time counted from the year 0."""
    axes = {
        "time": ("time", [734_153.0], {"units": "days since 0000-01-01"}),
        "pres": [0.0, 100, 1000],
        "lat": np.arange(-19.5, 20),
        "lon": np.arange(0.5, 360),
    }
    values = np.full((1, 3, 40, 360), temperature, np.float32)
    values[..., :20] = 99_999
    xr.Dataset({"temp": (tuple(axes), values)}, axes).to_netcdf(path)
    return path


def roemmich_gilson_file(months, anomalies, mean=None):
    axes = {
        "TIME": ("TIME", months, {"units": "months since 2004-01-01 00:00:00"}),
        "PRESSURE": ("PRESSURE", [2.5, 100, 1975], {"units": "dbar"}),
        "LATITUDE": ("LATITUDE", np.arange(-19.5, 20), {"units": "degrees_north"}),
        "LONGITUDE": ("LONGITUDE", np.arange(20.5, 380), {"units": "degrees_east"}),
    }
    attrs = {"units": "degree celcius (ITS-90)", "missing_value": np.float32(-999)}
    values = np.broadcast_to(
        np.float32(anomalies)[:, None, None, None], (len(months), 3, 40, 360)
    ).copy()
    values[..., :10] = -999
    variables = {"ARGO_TEMPERATURE_ANOMALY": (tuple(axes), values, attrs)}
    if mean is not None:
        variables["ARGO_TEMPERATURE_MEAN"] = (
            tuple(axes)[1:],
            np.full((3, 40, 360), mean, np.float32),
            attrs,
        )
    return xr.Dataset(variables, axes)


def osu_file(path, value):
    """A 2° map whose north-western quarter is a hole."""
    from pyhdf.SD import SD, SDC

    values = np.full((90, 180), value, np.float32)
    values[:45, :90] = -9999
    file = SD(str(path), SDC.WRITE | SDC.CREATE)
    array = file.create("npp", SDC.FLOAT32, values.shape)
    array.attr("Hole Value").set(SDC.FLOAT32, -9999)
    array[:] = values
    array.endaccess()
    file.end()
    return path
