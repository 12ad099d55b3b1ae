"""The explorer of a study's maps."""

from typing import Any

import dask.array as da
import numpy as np
import xarray as xr

from geofish.core import progress
from geofish.core.grid import format_lat, format_lon
from geofish.core.steps import timing_of
from geofish.report.explorer.layers import LAYERS, Parts
from geofish.report.explorer.observations import observed_maps
from geofish.report.explorer.packing import (
    BYTES_A_VALUE,
    packed_map,
    packed_outlines,
    packed_values,
)
from geofish.report.explorer.reducing import Reduction, joined, plan_reduction
from geofish.report.study import Study
from geofish.report.summary import HATCHED_FROM, Summary, is_blamed

# Of all the layers' values, before they are deflated.
MOST_BYTES = 8_000_000


def explore_maps(study: Study, summary: Summary, most_bytes: int = MOST_BYTES) -> dict[str, Any]:
    """All that the page's script needs."""
    maps, zones = study.maps, study.projection.zones
    scenarios = [str(name) for name in maps["scenario"].values]
    rows = [row for row in LAYERS if row.variable in maps]
    rows = [row for row in rows if row.variable != "change" or len(scenarios) > 1]
    variables = list(dict.fromkeys(row.variable for row in rows))
    # The hatching counts as one more variable, and the layers without scenarios as up to three.
    stacks = (len(variables) + 1) * len(scenarios) + 3
    plan = plan_reduction(maps["prediction"], study.grid, most_bytes // BYTES_A_VALUE // stacks)
    means = _means(study, plan, variables)
    positions = plan.positions(_whole(study))
    parts = Parts(study, summary, plan, positions, means, observed_maps(study, plan))
    return packed_map(study.grid, {row.title: row.layer(parts) for row in rows}) | {
        "chooser": "Scenario",
        "choices": scenarios,
        "cells": _cells(plan),
        "outside": packed_values(means["extrapolated"]),
        "hatched_from": HATCHED_FROM,
        "zones": []
        if zones is None
        else packed_outlines(zip(zones["zone"], zones.geometry, strict=True), study.grid),
        "averaged": plan.describe(),
    }


def _means(study: Study, plan: Reduction, variables: list[str]) -> dict[str, np.ndarray]:
    """In one pass over the maps."""
    lazy = {name: plan.means(_stacked(study.maps[name])) for name in variables}
    if "blame" in study.maps:
        lazy["blame"] = [
            da.where(shares.max(axis=0) > 0, shares.argmax(axis=0), -1)
            for shares in plan.means(_stacked(is_blamed(study.maps["blame"])))[1:]
        ]
    (parts,) = progress.compute("Packing the maps", lazy)
    return {
        name: np.concatenate(own, axis=1) if name == "blame" else joined(*own)
        for name, own in parts.items()
    }


def _stacked(field: xr.DataArray) -> da.Array:
    """(..., scenario, step, lat, lon)."""
    steps = [timing] if (timing := timing_of(field)) else []
    data = da.asarray(field.transpose(..., "scenario", *steps, "lat", "lon").data)
    return data if steps else data[..., None, :, :]


def _whole(study: Study) -> str:
    timing = timing_of(study.maps["prediction"])
    if timing is None:
        return "The same at all times"
    return f"Mean of {study.period}" if timing == "time" else "Mean of the usual year"


def _cells(plan: Reduction) -> dict[str, Any]:
    """How many squares span the map, of which the last may be cut short; and their centres."""
    grid, (_, rows, columns) = plan.grid, plan.members()
    return {
        "across": grid.shape[1] / plan.square,
        "up": grid.shape[0] / plan.square,
        "lat": [format_lat(lat) for lat in rows @ grid.lat / rows.sum(axis=1)],
        "lon": [format_lon(lon) for lon in columns @ grid.lon / columns.sum(axis=1)],
    }
