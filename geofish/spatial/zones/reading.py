"""`read_zones` and `write_zones`: named areas in vector files."""

import io
import os
import re
import warnings
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import geopandas as gpd
import numpy as np
import pandas as pd
import pyogrio
import shapely
from pyogrio.errors import DataLayerError, DataSourceError
from pyproj import CRS, Transformer
from pyproj.exceptions import CRSError, ProjError

from geofish.core.axes import wrap_longitudes
from geofish.core.errors import InputError, listing, require_choice, suggestion
from geofish.core.files import PathLike, existing_path, output_path
from geofish.core.writing import atomic_file
from geofish.spatial.zones.globe import polygons_of, tidy_shape

# A path, a GeoDataFrame, a GeoSeries, one shape, or a mapping of names to shapes.
ZonesLike = Any
Names = str | Sequence[str]
DEGREES = "EPSG:4326"
MAX_ZONES = 200_000
_DRIVERS = {".gpkg": "GPKG", ".geojson": "GeoJSON", ".json": "GeoJSON"}
# A straight edge of a projected shape is curved in degrees, so it is cut into such pieces.
_PROJECTED_EDGE_METRES = 2000


def read_zones(
    source: ZonesLike,
    name: str | None = None,
    *,
    select: Names | None = None,
    exclude: Names = (),
    layer: str | None = None,
    crs: Any = None,
) -> gpd.GeoDataFrame:
    """A row for each zone, with its name as `zone` and a valid shape in longitude and latitude.

    Rows of one name are joined, and a shape that crosses 180° is cut there.

    Parameters
    ----------
    source : path, GeoDataFrame, shape, or mapping of names to shapes
        Any vector file that GDAL reads, in any coordinate system.
    name : str, optional
        The column of names. By default one called zone or name, else the likeliest text column.
    select, exclude : str or sequence of str
        Zones to keep, or to leave out.
    layer, crs : optional
        The layer of a file with several, and the coordinate system if it is unstated or wrong.
    """
    is_path = isinstance(source, str | os.PathLike)
    origin = str(source) if is_path else "The zones' table"
    table = _from_file(existing_path(source), layer) if is_path else _as_table(source)
    if not 0 < len(table) <= MAX_ZONES:
        raise InputError(f"{origin} has {len(table):,} shapes; expected 1 to {MAX_ZONES:,}.")
    names = _names(table, name, origin)
    is_chosen = names.isin(chosen_names(list(names.unique()), select, exclude)).to_numpy()
    shapes, names = _in_degrees(table.geometry[is_chosen], crs, origin), names[is_chosen]
    zones = {key: tidy_shape(shapes[rows]) for key, rows in names.groupby(names).indices.items()}
    if empty := [key for key, shape in zones.items() if shape.is_empty]:
        raise InputError(
            f"{origin} has no area for {listing(empty)}; expected polygons. Leave those out with "
            "`exclude`, or turn lines and points into areas first."
        )
    others = pd.DataFrame(table[is_chosen]).drop(columns=table.geometry.name).set_axis(names)
    others = others.drop(columns=["zone", "geometry"], errors="ignore").select_dtypes(
        exclude="geometry"
    )
    # Of rows that were joined, only what they have in common still holds.
    repeats = others[others.index.duplicated(keep=False)].astype(str)
    others = others.loc[~others.index.duplicated(), (repeats.groupby(level=0).nunique() < 2).all()]
    geometry = [zones[key] for key in others.index]
    return gpd.GeoDataFrame(
        others.rename_axis("zone").reset_index(), geometry=geometry, crs=DEGREES
    )


def write_zones(zones: ZonesLike, path: PathLike, *, overwrite: bool = False) -> None:
    """Write zones as GeoPackage (.gpkg) or GeoJSON (.geojson), cut at 180° as both expect."""
    path = output_path(path, "zones", _DRIVERS, overwrite)
    zones, taken = read_zones(zones), {"zone", "geometry", "fid", "geom"}
    # GeoPackage has columns of its own, and ignores case. geofish's own columns come last.
    for column in zones.columns.drop(["zone", "geometry"])[::-1]:
        name = str(column)
        while name.lower() in taken:
            name += "_recorded"
        zones, taken = zones.rename(columns={column: name}), {*taken, name.lower()}
    # On a full disk, GDAL would cut a GeoJSON short without an error.
    content = io.BytesIO()
    zones.set_geometry(shapely.orient_polygons(zones.geometry.to_numpy()), crs=DEGREES).to_file(
        content, driver=_DRIVERS[path.suffix.lower()], layer="zones"
    )
    with atomic_file(path) as temporary:
        temporary.write_bytes(content.getvalue())


def chosen_names(names: list[str], select: Names | None, exclude: Names) -> list[str]:
    """The names that are selected and not excluded, whatever the case that they are given in."""

    def found(given: Any) -> set[str]:
        several = np.iterable(given) and not isinstance(given, str)
        asked = [_as_name(each) for each in (given if several else [given])]
        known = {name.casefold() for name in names}
        for each in [each for each in asked if each.casefold() not in known]:
            holding = [name for name in names if each.casefold() in name.casefold()]
            advice = f"Did you mean '{holding[0]}'?" if len(holding) == 1 else None
            raise InputError(f"There is no zone '{each}'. {advice or suggestion(each, names)}")
        return {each.casefold() for each in asked}

    kept = found(names if select is None else select) - found(() if exclude is None else exclude)
    if not kept:
        raise InputError("`select` and `exclude` leave no zone; expected at least one.")
    return [name for name in names if name.casefold() in kept]


def _as_name(value: object) -> str:
    return str(int(value) if isinstance(value, float) and value.is_integer() else value).strip()


def _from_file(path: Path, layer: str | None) -> gpd.GeoDataFrame:
    try:
        # GDAL warns of rings that it closes, or reorders, by itself.
        with warnings.catch_warnings(action="ignore", category=RuntimeWarning):
            layers = [name for name, kind in pyogrio.list_layers(path) if kind]
            if layer is None and len(layers) != 1:
                raise InputError(
                    f"{path} has these layers of shapes: {listing(layers)}; expected one. "
                    "Name it with `layer`."
                )
            require_choice("layer", layer := layer or layers[0], layers)
            return gpd.read_file(path, layer=layer, max_features=MAX_ZONES + 1, on_invalid="fix")
    except (DataSourceError, DataLayerError, UnicodeDecodeError) as error:
        raise InputError(
            f"Cannot read {path} as shapes ({str(error).split(';')[0]}). Expected GeoPackage, "
            "GeoJSON, or a shapefile with all its parts; unpack a zip that has folders in it."
        ) from None


def _as_table(source: ZonesLike) -> gpd.GeoDataFrame:
    if isinstance(source, shapely.Geometry):
        source = {"zone": source}
    if isinstance(source, Mapping) and shapely.is_geometry(list(source.values())).all():
        source = gpd.GeoSeries(source)
    if isinstance(source, gpd.GeoSeries):
        source = gpd.GeoDataFrame(geometry=source.rename("geometry"))
    if not isinstance(source, gpd.GeoDataFrame) or source.active_geometry_name is None:
        raise InputError(
            f"The zones are of type {type(source).__name__}; expected a path, a GeoDataFrame "
            "with shapes, or a mapping of names to shapes."
        )
    return source


def _names(table: gpd.GeoDataFrame, name: str | None, origin: str) -> pd.Series:
    columns = {str(column): table[column] for column in table if column != table.geometry.name}
    indexed = []
    if table.index.name is not None or not pd.api.types.is_numeric_dtype(table.index):
        indexed = [str(table.index.name or "index")]
        columns = {indexed[0]: table.index.to_series()} | columns
    by_case = {column.casefold(): column for column in columns}
    if name is not None:
        name = name if name in columns else by_case.get(name.casefold(), name)
        require_choice("column of names", name, columns)
    texts = [key for key, values in columns.items() if pd.api.types.is_string_dtype(values)]
    likely = [
        *["zone"] * ("zone" in columns),
        *indexed,
        *(by_case[key] for key in ("zone", "name") if key in by_case),
        # Any other column must not join rows that its user may have meant apart.
        *(key for key in texts if re.search("(?i)name", key) and columns[key].is_unique),
        *(key for key in texts if re.search("(?i)name", key) and columns[key].nunique() > 1),
        *(key for key in texts if columns[key].is_unique),
        *(key for key, values in columns.items() if values.dtype.kind in "iu" and values.is_unique),
    ]
    name = name or next(iter(likely), None)
    rows = table.index if table.index.is_unique else range(len(table))
    values = pd.Series(rows if name is None else columns[name]).reset_index(drop=True)
    names = values.astype(object).map(_as_name)
    if (is_blank := values.isna() | (names == "")).any():
        raise InputError(
            f"{origin} has no '{name}' in row {is_blank.argmax() + 1}; expected a name for every "
            "zone. Fill it in, or choose another column with `name`."
        )
    return names


def _in_degrees(shapes: gpd.GeoSeries, crs: Any, origin: str) -> np.ndarray:
    try:
        system = CRS.from_user_input(crs or shapes.crs or DEGREES)
    except CRSError:
        raise InputError(f"Unknown `crs` {crs!r}; expected one such as 'EPSG:32651'.") from None
    west, south, east, north = shapes.total_bounds
    found = f"x from {west:g} to {east:g} and y from {south:g} to {north:g}"
    shapes = shapes.set_crs(system, allow_override=True)
    try:
        if system.is_projected:
            shapes = _unprojected(shapes, max(east - west, north - south))
        elif not (max(-south, north) > 90.001 or max(-west, east) > 540):
            shapes = shapes.to_crs(DEGREES)
    except ProjError:
        raise InputError(
            f"{origin} is in {system.name}, which has no place on the Earth. Give its true `crs`."
        ) from None
    lon, lat = np.abs(shapely.get_coordinates(shapes.to_numpy())).T
    if not (np.all(lon <= 540) and np.all(lat <= 90.001)):
        raise InputError(
            f"{origin} has {found}, which are not positions in {system.name}. Give its true "
            "`crs`, such as 'EPSG:32651', or put longitude before latitude."
        )
    return shapely.force_2d(shapes.to_numpy())


def _unprojected(shapes: gpd.GeoSeries, size: float) -> gpd.GeoSeries:
    longest = _PROJECTED_EDGE_METRES / shapes.crs.axis_info[0].unit_conversion_factor
    dense, corners = shapes.segmentize(max(longest, size / 10_000)), shapes.to_crs(DEGREES)
    to_degrees = Transformer.from_crs(shapes.crs, DEGREES, always_xy=True).transform

    def leaps_the_map(shape: Any) -> bool:
        """A map that is cut at 180° draws an edge across that line the long way round."""
        points, ring = shapely.get_coordinates(
            shapely.get_rings(polygons_of(shape)), return_index=True
        )
        lon, middle = (to_degrees(*each.T)[0] for each in (points, (points[1:] + points[:-1]) / 2))
        halves = (np.abs(wrap_longitudes(middle - end, -180)) for end in (lon[:-1], lon[1:]))
        return bool(np.any((sum(halves) > 181) & (np.diff(ring) == 0)))

    is_wide = (corners.bounds["maxx"] - corners.bounds["minx"]).between(180, 361).to_numpy()
    leaps = [wide and leaps_the_map(shape) for wide, shape in zip(is_wide, shapes, strict=True)]
    return gpd.GeoSeries(np.where(leaps, corners.to_numpy(), dense.to_crs(DEGREES).to_numpy()))
