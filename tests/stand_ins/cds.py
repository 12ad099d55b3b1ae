"""The Climate Data Store's job queue, with simulated ERA5."""

import io
import json
import zipfile
from itertools import product

import numpy as np
import pandas as pd
import xarray as xr

KEY = "0123-secret-token"
NAMES = {
    "total_precipitation": "tp",
    "10m_u_component_of_wind": "u10",
    "10m_v_component_of_wind": "v10",
    "sea_surface_temperature": "sst",
}


def netcdf_bytes(dataset, **options):
    """NetCDF-3, which scipy writes without the library that the client's threads are using."""
    return bytes(dataset.to_netcdf(engine="scipy", **options))


def rain(time, lon):
    """The planted rate in mm a day, for a period that starts at `time`."""
    return 1 + time.dt.month + time.dt.day / 10 + time.dt.hour / 100 + (lon % 360 - 170) / 100


class Cds:
    def __init__(self, server):
        self.server, self.jobs, self.polls = server, [], {}
        self.layout, self.is_zipped, self.most_steps, self.polls_needed = "new", False, 10_000, 1
        self.alter = lambda reply: reply
        self.environment = {"CDSAPI_URL": f"{server.url}/api", "CDSAPI_KEY": KEY}
        server.route("/api/catalogue/v1/messages", lambda call: {"messages": []})
        server.route("/api/retrieve/v1/processes/([^/]+)", lambda call, name: {"id": name})
        server.route("/api/retrieve/v1/processes/([^/]+)/execution", self._submit)
        server.route(r"/api/retrieve/v1/jobs/(\d+)", self._status)
        server.route(r"/api/retrieve/v1/jobs/(\d+)/results", self._results)

    def _links(self, job, relation):
        return [{"rel": relation, "href": f"{self.server.url}/api/retrieve/v1/jobs/{job}"}]

    def _submit(self, call, name):
        if call.headers.get("PRIVATE-TOKEN") != KEY:
            return 401, {
                "title": "Authentication failed",
                "detail": f"bad token {call.headers.get('PRIVATE-TOKEN')}",
            }
        inputs = json.loads(call.body)["inputs"]
        north, west, south, east = inputs["area"]
        if not (-180 <= west <= east <= 180 and south <= north):
            return 400, {"title": "invalid request", "detail": "area"}
        if len(_stamps(inputs)) > self.most_steps:
            return 403, {"title": "cost limits exceeded", "detail": "Your request is too large"}
        self.jobs.append(inputs)
        return 201, {
            "links": self._links(
                next(n for n, job in enumerate(self.jobs) if job is inputs), "monitor"
            )
        }

    def _status(self, call, job):
        self.polls[job] = self.polls.get(job, 0) + 1
        return {
            "status": "successful" if self.polls[job] > self.polls_needed else "accepted",
            "links": self._links(job, "self"),
        }

    def _results(self, call, job):
        path = f"/cache/{job}.nc"
        if path not in self.server.files:
            self.server.files[path] = self._file(self.jobs[int(job)])
        return {
            "asset": {
                "value": {
                    "href": self.server.url + path,
                    "file:size": len(self.server.files[path]),
                    "type": "application/netcdf",
                }
            }
        }

    def _file(self, inputs):
        north, west, south, east = inputs["area"]
        name, is_monthly = NAMES[inputs["variable"][0]], "day" not in inputs
        axes = {
            "time": _stamps(inputs),
            "latitude": np.arange(north, south - 0.1, -0.25),
            "longitude": np.arange(west, east + 0.1, 0.25) % 360,
        }
        reply = xr.Dataset(coords=axes)
        time, lat, lon = (reply[axis] for axis in axes)
        if name == "tp":
            values = (
                rain(time, lon) / 1000
                if is_monthly
                else rain(time - np.timedelta64(1, "h"), lon) / 24_000
            )
        else:
            values = {
                "u10": 3 * (-1) ** time.dt.hour,
                "v10": 4 * (-1) ** time.dt.hour,
                "sst": 300 + 0 * time.dt.hour,
            }[name] + 0.0 * lon
        units = {"tp": "m", "sst": "K"}.get(name, "m s**-1")
        reply[name] = (
            (values + 0 * lat).transpose(*axes).astype(np.float32).assign_attrs(units=units)
        )
        reply, encoding = self.alter(reply), {}
        if self.layout == "old":
            reply.attrs["history"] = "2024-01-01 00:00:00 GMT by grib_to_netcdf-2.28.1"
            low, span = float(reply[name].min()), float(np.ptp(reply[name].values)) or 1
            encoding[name] = {
                "dtype": "int16",
                "scale_factor": span / 60_000,
                "add_offset": low + span / 2,
                "_FillValue": -32767,
            }
        else:
            kinds = ("avgad", "avgua") if is_monthly else ("accum", "instant")
            reply[name].attrs["GRIB_stepType"] = kinds[name != "tp"]
            late = np.timedelta64(6 * (is_monthly and name == "tp"), "h")
            reply = reply.assign_coords(time=reply["time"] + late, number=0).rename(
                time="valid_time"
            )
        content = netcdf_bytes(reply, encoding=encoding)
        if not self.is_zipped:
            return content
        packed = io.BytesIO()
        with zipfile.ZipFile(packed, "w") as archive:
            archive.writestr("data_stream-moda_stepType-avgad.nc", content)
        return packed.getvalue()


def _stamps(inputs):
    parts = product(inputs["year"], inputs["month"], inputs.get("day", ["01"]), inputs["time"])
    return pd.to_datetime([f"{year}-{month}-{day} {time}" for year, month, day, time in parts])
