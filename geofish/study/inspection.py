"""How geofish reads a file, in words."""

from contextlib import suppress
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr

from geofish.core.axes import (
    LEVEL,
    curvilinear_axes,
    horizontal_cells,
    longitude_seam,
    wrap_longitudes,
)
from geofish.core.buckets import S3Path, place
from geofish.core.documents import Section, validated
from geofish.core.errors import GeofishError, InputError, RecipeError, listing, require_choice
from geofish.core.files import MANIFEST, find_files
from geofish.core.grid import describe_box
from geofish.core.steps import CYCLES, ONE_SECOND, format_time, time_step
from geofish.core.units import display_unit
from geofish.cube.columns import vertical_dim
from geofish.cube.cubes import open_cube
from geofish.forecast.files import load_forecaster
from geofish.forecast.forecaster import Forecaster
from geofish.model.amounts import describe_family
from geofish.model.files import is_model_file, load_model, read_archive
from geofish.model.fitted import Model
from geofish.predictors.varying import LocalRegression
from geofish.records.columns import EXPECTED_LANDINGS
from geofish.records.placing import record_spans
from geofish.records.reading import read_landings, read_records
from geofish.sources.archives import holds_fields
from geofish.sources.fields import list_fields, open_field
from geofish.sources.gdac import is_index, read_index
from geofish.sources.options import OPTION_NAMES, FileOptions
from geofish.sources.profiles import holds_profiles, read_profiles
from geofish.spatial.mesh import Mesh
from geofish.spatial.regridding import describe_cells, plane_of
from geofish.study.forecast_recipe import LandingsSection
from geofish.study.recipe import RecordsSection, VariableSection
from geofish.study.sections import ShapesSection
from geofish.tables.cells import HeaderError, plain_name
from geofish.tables.files import TABLE_SUFFIXES

_TABLES = (*TABLE_SUFFIXES, ".zip", ".gz")
_SHAPES = (".gpkg", ".geojson", ".json", ".shp", ".kml", ".gml", ".fgb")
_MOST_ZONES_SHOWN = 100


def inspect_file(
    path: str, variable: str | None = None, species: str | None = None, /, **options: Any
) -> list[str]:
    """Lines that describe a field, a table, zones, a cube, maps or a model."""
    if isinstance(place(path), S3Path):
        return _describe_store(path)
    files = find_files(path)
    if is_model_file(files[0]) or files[0].suffix == ".geofish":
        is_forecaster = read_archive(files[0], lambda header, _: "panels" in header)
        return (
            _describe_forecaster(load_forecaster(files[0]))
            if is_forecaster
            else _describe_model(load_model(files[0]))
        )
    if holds_profiles(path):
        return _describe_argo(path, files[0])
    if files[0].suffix.lower() in _SHAPES:
        return _describe_zones(files[0], _checked(ShapesSection, path, options))
    if files[0].suffix.lower() in _TABLES and not holds_fields(files[0]):
        try:
            return _describe_table(path, options | ({"species": species} if species else {}))
        except InputError:
            if species or not _is_index(files[0]):
                raise
    if (files[0] / MANIFEST).is_file():
        return _describe_store(str(files[0]))

    for key in options:
        require_choice("option", key, OPTION_NAMES)
    options = validated(VariableSection, options, "--option").keys("lags")
    present = list_fields(path, FileOptions(**options))
    lines, errors = [], []
    for name in [variable] if variable else present:
        try:
            lines += describe_field(open_field(path, name, **options), sample=True)
        except GeofishError as error:
            lines += [name, f"  cannot be read: {error}"]
            errors.append(error)
    if len(errors) == (1 if variable else len(present)):
        raise errors[0] if errors else InputError(f"{path} holds no field.")
    return lines


def read_options(pairs: list[str]) -> dict[str, Any]:
    """Options from KEY=VALUE, or KEY.NAME=VALUE for those that map names."""
    options: dict[str, Any] = {}
    for key, _, value in (pair.partition("=") for pair in pairs):
        key, _, name = key.partition(".")
        earlier = options.get(key)
        options[key] = (
            {**(earlier if isinstance(earlier, dict) else {}), name: value} if name else value
        )
    return options


def _checked(section: type[Section], path: str, options: dict[str, Any]) -> dict[str, Any]:
    return validated(section, {**options, "path": path}, "--option").keys("path")


def _describe_store(path: str) -> list[str]:
    store = open_cube(path)
    lines = [f"{key}: {value}" for key, value in store.attrs.items()]
    return lines + [line for field in store.values() for line in describe_field(field, sample=True)]


def _describe_table(path: str, options: dict[str, Any]) -> list[str]:
    """As records with positions, or else as landings."""
    try:
        return describe_records(read_records(path, **_checked(RecordsSection, path, options)))
    except (HeaderError, RecipeError) as error:
        with suppress(HeaderError, RecipeError):
            return describe_records(read_landings(path, **_checked(LandingsSection, path, options)))
        if isinstance(error, RecipeError):
            raise
        raise HeaderError(f"{error} For landings, expected {EXPECTED_LANDINGS}") from None


def _describe_zones(path: Path, options: dict[str, Any]) -> list[str]:
    from geofish.spatial.zones.globe import area_km2, extent
    from geofish.spatial.zones.reading import read_zones

    zones = read_zones(path, **options)
    shapes = zones[["zone", "geometry"]].to_numpy()[:_MOST_ZONES_SHOWN]
    return [
        f"Zones: {len(zones):,}, with the columns {listing(zones.columns.drop('geometry'))}",
        *(f"  {name}: {area_km2(shape):,.0f} km², {extent(shape)}" for name, shape in shapes),
    ]


def _is_index(path: Path) -> bool:
    """Whether a table is a series without positions."""
    try:
        names = list_fields(path)
        open_field(path, names[0])
    except InputError:
        return False
    return not any(plain_name(name).startswith(("lat", "lon")) for name in names)


def _describe_argo(path: str, first: Path) -> list[str]:
    if is_index(first):
        listed = read_index(first)
        floats = listed["file"].str.split("/").str[1].nunique()
        return [
            f"Argo index: {len(listed):,} profiles of {floats:,} floats",
            f"  time: {listed['date'].min():%Y-%m-%d} to {listed['date'].max():%Y-%m-%d}",
            f"  without a position: {listed['lat'].isna().sum():,}",
        ]
    profiles = read_profiles(path)
    modes = profiles["mode"].to_series().value_counts()
    lines = [
        f"Argo: {profiles.sizes['profile']:,} profiles of {len(np.unique(profiles['float'])):,} "
        "float(s)",
        f"  data modes: {listing(f'{count:,} {mode}' for mode, count in modes.items())}",
    ]
    if profiles.sizes["profile"]:
        lon, lat, time = (profiles[name].values for name in ("lon", "lat", "time"))
        lon = wrap_longitudes(lon, longitude_seam(lon))
        lines += [
            f"  place: {describe_box(lon.min(), lon.max(), lat.min(), lat.max())}",
            f"  time: {format_time(time.min(), 'day')} to {format_time(time.max(), 'day')}",
            f"  depth: down to {float(profiles['depth'].max()):.0f} m, from pressure",
        ]
    for name, values in profiles.items():
        good = values.values[np.isfinite(values.values)]
        span = (
            f", {good.min():.4g} to {good.max():.4g} {values.attrs['units']}" if good.size else ""
        )
        lines.append(f"  {name}: {good.size:,} good values{span}")
    return lines + [
        f"  left out: {count:,} {why}" for why, count in profiles.attrs["dropped"].items()
    ]


def describe_field(field: xr.DataArray, *, sample: bool) -> list[str]:
    attrs = field.attrs
    facts: dict[str, Any] = {
        "holds": attrs.get("long_name"),
        "unit": attrs.get("units", "none stated"),
    }
    source = attrs.get("source")
    if (stored := attrs.get("source_units", facts["unit"])) != facts["unit"]:
        # A depth that is derived from temperatures has not been converted from degrees.
        if source and attrs.get("processing"):
            source += f", in {stored}"
        else:
            facts["unit"] += f", from {stored}"
    if "quantity" in attrs:
        facts["quantity"] = attrs["quantity"].replace("other", "not a known one, so taken as it is")
    facts["time"] = _describe_time(field)
    if vertical_dim(field) == LEVEL:
        facts["depth"] = f"{field.sizes[LEVEL]} levels that follow the sea floor"
    elif "depth" in field.dims:
        depths = field["depth"].values
        facts["depth"] = f"{len(depths)} levels from {depths[0]:g} to {depths[-1]:g} m"
    elif "depth" in attrs:
        facts["depth"] = (
            attrs["depth"] if isinstance(attrs["depth"], str) else f"{attrs['depth']} m"
        )
    if "lat" in field.dims:
        lat, lon = horizontal_cells(field)
        cell = " × ".join(f"{cells.median_width:.4g}°" for cells in (lat, lon))
        facts["grid"] = (
            f"{len(lat.order)} × {len(lon.order)} cells of {cell}; {describe_cells(lat, lon)}"
        )
    if curvilinear_axes(field):
        facts["grid"] = (
            f"curvilinear, {field.shape[-2]} × {field.shape[-1]} cells within {Mesh.of(field).box}"
        )
    if "scenario" in field.dims:
        facts["scenarios"] = listing(field["scenario"].values)
    facts |= {"source": source, "made by": attrs.get("processing")}
    if sample:
        facts["first map" if "lat" in field.coords else "values"] = _describe_values(field)
    return [str(field.name), *(f"  {name}: {fact}" for name, fact in facts.items() if fact)]


def _describe_values(field: xr.DataArray) -> str:
    if "lat" in field.coords:
        field = field.isel({dim: 0 for dim in field.dims if dim not in plane_of(field)})
    figures = {
        "count": field.count(),
        "low": field.fillna(np.inf).min(),
        "high": field.fillna(-np.inf).max(),
    }
    count, low, high = (float(value) for value in xr.Dataset(figures).compute().values())
    return (
        f"{low:.4g} to {high:.4g}, {1 - count / field.size:.0%} missing" if count else "all missing"
    )


def _describe_time(field: xr.DataArray) -> str:
    if "time" in field.dims:
        step, times = time_step(field), field["time"].values
        first, last = (format_time(times[end], step) for end in (0, -1))
        return f"series of {len(times):,} step(s) of a {step}, {first} to {last}"
    cycles = [
        f"climatology of {field.sizes[cycle]} {cycle}s" for cycle in CYCLES if cycle in field.dims
    ]
    return cycles[0] if cycles else "static"


def describe_records(records: pd.DataFrame) -> list[str]:
    attrs = records.attrs
    lines = [f"Records: {len(records):,} of {attrs['rows_read']:,} rows ({attrs['format']})"]
    if "lon" in records:
        lon, lat = records["lon"], records["lat"]
        sizes = (f"{size:g}° cells" if size else "points" for size in records["cell_size"].unique())
        box = describe_box(lon.min(), lon.max(), lat.min(), lat.max())
        lines.append(f"  place: {listing(sizes)}, {box}")
    else:
        labels = records.select_dtypes(["object", "string"])
        lines += [f"  {name}: {listing(values.unique())}" for name, values in labels.items()]
    if "time" in records:
        starts, ends = record_spans(records)
        last = np.maximum(ends - ONE_SECOND, starts).max()
        lines.append(f"  time: {format_time(starts.min(), 'day')} to {format_time(last, 'day')}")
    for name in [name for name in ("catch", "effort", "cpue", "presence") if name in records]:
        values = records[name]
        unit = f" ({attrs['units'][name]})" if name in attrs["units"] else ""
        total = f", total {values.sum():,.10g}" if name != "cpue" else ""
        lines.append(f"  {name}: {values.min():,.6g} to {values.max():,.6g}{total}{unit}")
    lines += [
        f"  left out: {count:,} {reason}" for reason, count in attrs.get("dropped", {}).items()
    ]
    lines += [f"  note: {note}" for note in attrs.get("notes", [])]
    return [*lines, f"  columns: {listing(records.columns)}"]


def _describe_forecaster(model: Forecaster) -> list[str]:
    return [
        f"Forecaster: {model.target}, {len(model.pooled)} {model.step}(s) ahead, with "
        f"{model.coverage:.0%} intervals",
        f"  fitted on: {'simulated ' * model.is_simulated}series up to "
        f"{format_time(np.datetime64(model.last), model.step)}",
        f"  features: {listing(model.features)}",
        *(f"  {panel}: {name}" for panel, name in model.selected.items()),
    ]


def _describe_model(model: Model) -> list[str]:
    training = model.training
    ends = (np.datetime64(training[end]) for end in ("first", "last") if end in training)
    dates = " to ".join(format_time(end, model.step or "day") for end in ends)
    unit = f", in {model.target_unit}" if model.target_unit and model.classes is None else ""
    lines = [
        f"Model: {model.name}, predicting {model.description}{unit}",
        f"  trained on: {training['rows']:,} {'simulated ' * training['simulated']}records"
        + f", {dates}" * bool(dates),
    ]
    for feature, (low, high) in zip(model.features, model.envelope, strict=True):
        values = f"{low:.4g} to {high:.4g} {display_unit(feature.unit)}".rstrip()
        if feature.levels:
            values = f"{listing(feature.levels)}; mapped at {feature.level}"
        lines.append(f"  {feature.name}: {values}")
    for name, reason in training.get("screened_out", {}).items():
        lines.append(f"  {name}: left out, as {reason}")
    lines += [f"  {part}" for part in describe_family(training)]
    if settings := training.get("settings"):
        lines.append(f"  settings: {listing(f'{key} {value}' for key, value in settings.items())}")
    if isinstance(model.predictor, LocalRegression):
        lines += [f"  {name}: {value:.6g}" for name, value in model.predictor.summary().items()]
    if training.get("by"):
        lines.append(f"  a model for each {training['by']}")
    return lines
