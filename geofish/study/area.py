"""A recipe's zones as its study area."""

from math import ceil, floor
from typing import Any

import numpy as np
import pandas as pd
import shapely
import xarray as xr

from geofish.core import progress
from geofish.core.grid import parse_resolution
from geofish.records.preparing import is_in_zone
from geofish.spatial.regridding import empty_map, is_map
from geofish.spatial.zones.coastal import coastal_zones
from geofish.spatial.zones.coverage import coverage_of
from geofish.spatial.zones.globe import area_km2, extent, within_km
from geofish.spatial.zones.reading import read_zones
from geofish.spatial.zones.statistics import DISTANCE, require_inside, zonal_stats
from geofish.study.recipe import CubeRecipe, GridSection
from geofish.study.sections import ZonesSection

_OF_A_COAST = ("km", "from_km", "within", "land", "overlap")


def with_zones[Kind: CubeRecipe](recipe: Kind) -> tuple[Kind, dict[str, Any]]:
    """The recipe with any grid given bounds, and each set of its zones."""
    sets = {name: zones_of(section) for name, section in recipe.zone_sets().items()}
    if recipe.grid is None:
        return recipe, sets
    if recipe.grid.west is None:
        recipe = recipe.model_copy(
            update={"grid": grid_around(pd.concat(sets.values()), recipe.grid.resolution)}
        )
    for name, section in recipe.zone_sets().items():
        require_inside(
            coverage_of(sets[name], empty_map(recipe.grid.value())), "the grid", section.partial
        )
    return recipe, sets


def zones_of(section: ZonesSection) -> Any:
    keys = section.keys("partial")
    keys |= {
        key: read_zones(keys[key].pop("path"), **keys[key])
        for key in ("within", "land")
        if key in keys
    }
    if set(_OF_A_COAST) & set(keys):
        return coastal_zones(keys.pop("path"), keys.pop("km", None), **keys)
    zones = read_zones(keys.pop("path"), **keys)
    return zones.assign(area_km2=[area_km2(shape) for shape in zones.geometry])


def zonal_table(cube: xr.Dataset, zones: Any) -> pd.DataFrame:
    """A row for each variable, zone and step, with the mean and what it rests on."""
    results = {
        name: zonal_stats(field, zones, ("mean", "valid_fraction"), partial=True).reset_coords(
            DISTANCE
        )
        for name, field in cube.items()
        if is_map(field)
    }
    (results,) = progress.compute("Averaging over zones", results)
    tables = [
        result.reset_coords(drop=True)
        .to_dataframe()
        .reset_index()
        .assign(variable=name, unit=cube[name].attrs.get("units"), holds=_holds(cube[name]))
        for name, result in results.items()
    ]
    return joined_means(tables or [pd.DataFrame()])


def _holds(field: xr.DataArray) -> str:
    return ", for ".join(field.attrs[key] for key in ("long_name", "levels") if key in field.attrs)


def joined_means(tables: list[pd.DataFrame]) -> pd.DataFrame:
    table = pd.concat(tables, ignore_index=True)
    if {"time", "month"} <= set(table):
        table["month"] = table["month"].fillna(table["time"].dt.month)
    keys = [key for key in ("scenario", "time", "quarter", "month", "depth") if key in table]
    return table.reindex(
        columns=["variable", "zone", *keys, "mean", "unit", "valid_fraction", DISTANCE, "holds"]
    )


def mapped_area(zones: Any, means: pd.DataFrame) -> Any:
    """The zones, with the sea cells that any of them had to borrow."""
    reached = means.groupby("zone")[DISTANCE].max().reindex(zones["zone"]).fillna(0)
    shapes = zip(zones.geometry, reached, strict=True)
    return shapely.union_all(
        [within_km([shape], 1.01 * km + 0.1) if km else shape for shape, km in shapes]
    )


def records_by_zone(records: pd.DataFrame, zones: Any) -> np.ndarray:
    return np.array([is_in_zone(records, shape).sum() for shape in zones.geometry])


def grid_around(zones: Any, resolution: str) -> GridSection:
    size, box = parse_resolution(resolution), extent(zones.geometry.to_numpy())
    west, south = (floor(edge / size + 1e-9) * size for edge in (box.west, box.south))
    east, north = (ceil(edge / size - 1e-9) * size for edge in (box.east, box.north))
    bounds = {
        "west": west,
        "east": min(east, west + 360),
        "south": max(south, -90),
        "north": min(north, 90),
    }
    return GridSection(**bounds, resolution=resolution)
