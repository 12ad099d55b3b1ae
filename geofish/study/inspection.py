"""How geofish reads a file or a recipe, in words."""

from typing import Any

import numpy as np
import pandas as pd
import xarray as xr

from geofish.core.axes import horizontal_cells
from geofish.core.errors import GeofishError, InputError, listing
from geofish.core.files import MANIFEST, PathLike, files_in, find_files
from geofish.core.grid import describe_box
from geofish.core.steps import CYCLES, ONE_SECOND, format_time, time_step
from geofish.cube.cubes import open_cube
from geofish.model.fitted import Model, is_model_file, load_model
from geofish.records.placing import record_spans
from geofish.records.reading import read_records
from geofish.records.tables import TABLE_SUFFIXES
from geofish.sources.fields import list_fields, open_field
from geofish.spatial.regridding import describe_cells
from geofish.study.loading import load_recipe
from geofish.study.planning import plan_recipe_cube, plan_study

_TABLES = (*TABLE_SUFFIXES, ".zip", ".gz")


def inspect_file(path: str, variable: str | None = None, species: str | None = None) -> list[str]:
    """Lines that describe a field, a table, a cube, maps or a model."""
    files = find_files(path)
    if is_model_file(files[0]) or files[0].suffix == ".geofish":
        return _describe_model(load_model(files[0]))
    if files[0].suffix.lower() in _TABLES:
        return _describe_records(read_records(files[0], species))
    if (files[0] / MANIFEST).is_file():
        store = open_cube(files[0])
        lines = [f"{key}: {value}" for key, value in store.attrs.items()]
        return lines + [
            line for field in store.values() for line in _describe_field(field, sample=True)
        ]

    present = list_fields(path)
    lines, errors = [], []
    for name in [variable] if variable else present:
        try:
            lines += _describe_field(open_field(path, name), sample=True)
        except GeofishError as error:
            lines += [name, f"  cannot be read: {error}"]
            errors.append(error)
    if len(errors) == (1 if variable else len(present)):
        raise errors[0] if errors else InputError(f"{path} holds no field.")
    return lines


def check_recipe(path: PathLike, data: PathLike | None = None) -> list[str]:
    """Check a recipe against its files, and describe the run that it would make."""
    recipe = load_recipe(path, data)
    study = plan_study(recipe) if recipe.records else None
    cube = study.cube if study else plan_recipe_cube(recipe)
    grid, period = recipe.grid.value(), recipe.period.value()
    read = sum(file.stat().st_size for path in cube.inputs for file in files_in(path))
    lines = [
        recipe.title,
        f"Grid: {grid}, {grid.shape[0]} × {grid.shape[1]} cells",
        f"Period: {period}, {len(period.spans.starts):,} steps of a {period.step}",
        f"Cube: {_size(cube.dataset.nbytes)} before compression, from {len(cube.inputs):,} "
        f"local file(s) of {_size(read)}; nothing to download",
    ]
    lines += [
        line for field in cube.dataset.values() for line in _describe_field(field, sample=False)
    ]
    if study is None:
        return [*lines, "No records, so this recipe is for `geofish cube`."]
    return [
        *lines,
        *_describe_records(study.records),
        f"Target: {recipe.target}, from the features {listing(study.features)}",
        f"Models: {listing(recipe.models)}",
        f"Split: {np.sum(study.folds >= 0):,} records to train on, in {study.folds.max() + 1} "
        f"blocks of years, and {np.sum(study.folds < 0):,} to test on",
        f"Scenarios: {listing(recipe.scenarios)}",
    ]


def _size(count: float) -> str:
    power = min(int(np.log10(max(count, 1))) // 3, 4)
    return f"{count / 1000**power:.3g} {['bytes', 'kB', 'MB', 'GB', 'TB'][power]}"


def _describe_field(field: xr.DataArray, *, sample: bool) -> list[str]:
    attrs = field.attrs
    facts: dict[str, Any] = {
        "holds": attrs.get("long_name"),
        "unit": attrs.get("units", "none stated"),
    }
    if attrs.get("source_units", facts["unit"]) != facts["unit"]:
        facts["unit"] += f", from {attrs['source_units']}"
    if "quantity" in attrs:
        facts["quantity"] = attrs["quantity"].replace("other", "not a known one, so taken as it is")
    facts["time"] = _describe_time(field)
    if "depth" in field.dims:
        depths = field["depth"].values
        facts["depth"] = f"{len(depths)} levels from {depths[0]:g} to {depths[-1]:g} m"
    elif "depth" in attrs:
        facts["depth"] = f"{attrs['depth']} m"
    if "lat" in field.dims:
        lat, lon = horizontal_cells(field)
        cell = " × ".join(f"{np.median(cells.upper - cells.lower):.4g}°" for cells in (lat, lon))
        facts["grid"] = (
            f"{len(lat.order)} × {len(lon.order)} cells of {cell}; {describe_cells(lat, lon)}"
        )
    if "scenario" in field.dims:
        facts["scenarios"] = listing(field["scenario"].values)
    facts |= {"source": attrs.get("source"), "made by": attrs.get("processing")}
    if sample:
        facts["first map" if "lat" in field.dims else "values"] = _describe_values(field)
    return [str(field.name), *(f"  {name}: {fact}" for name, fact in facts.items() if fact)]


def _describe_values(field: xr.DataArray) -> str:
    if "lat" in field.dims:
        field = field.isel({dim: 0 for dim in field.dims if dim not in ("lat", "lon")})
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


def _describe_records(records: pd.DataFrame) -> list[str]:
    attrs, lon, lat = records.attrs, records["lon"], records["lat"]
    sizes = listing(
        f"{size:g}° cells" if size else "points" for size in records["cell_size"].unique()
    )
    lines = [
        f"Records: {len(records):,} of {attrs['rows_read']:,} rows ({attrs['format']})",
        f"  place: {sizes}, {describe_box(lon.min(), lon.max(), lat.min(), lat.max())}",
    ]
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


def _describe_model(model: Model) -> list[str]:
    training = model.training
    dates = f", {training['first']} to {training['last']}" if "first" in training else ""
    unit = f", in {model.target_unit}" if model.target_unit and model.classes is None else ""
    lines = [
        f"Model: {model.name}, predicting {model.description}{unit}",
        f"  trained on: {training['rows']:,} {'simulated ' * training['simulated']}records{dates}",
    ]
    for feature, (low, high) in zip(model.features, model.envelope, strict=True):
        lines.append(f"  {feature.name}: {low:.4g} to {high:.4g} {feature.unit or ''}".rstrip())
    return lines
