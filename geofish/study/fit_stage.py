"""Matching and fitting, kept between runs for as long as nothing that they depend on changes."""

import shutil
from pathlib import Path

import pandas as pd
import xarray as xr

from geofish.core.files import files_in, output_stamp, read_json, remove_folder, write_json
from geofish.model.comparison import Comparison, compare
from geofish.model.fitted import load_model
from geofish.model.inputs import column_values
from geofish.records.exporting import write_table
from geofish.records.matching import match
from geofish.study.planning import StudyPlan
from geofish.study.recipe import Recipe
from geofish.validation.metrics import Gain

_TIMES = ["time", "time_end"]


def output_names(recipe: Recipe) -> list[str]:
    return [
        "metrics.csv",
        "predictions.csv",
        *(f"models/{name}.geofish" for name in (*recipe.models, "selected")),
        *([f"tables/matched.{recipe.export}"] if recipe.export else []),
    ]


def fitted(plan: StudyPlan, cube: xr.Dataset, key: str, folder: Path) -> Comparison:
    """The comparison of models, from `folder` if it holds the one with this key."""
    summary = read_json(folder / "summary.json")
    if summary.get("key") != key or summary["stamp"] != output_stamp(files_in(folder / "results")):
        comparison = _compare(plan, cube)
        remove_folder(folder)
        _save(comparison, plan, key, folder)
    return _load(folder, plan.recipe.models)


def copy_outputs(folder: Path, recipe: Recipe, destination: Path) -> None:
    for name in output_names(recipe):
        (destination / name).parent.mkdir(exist_ok=True)
        shutil.copyfile(folder / "results" / name, destination / name)


def _compare(plan: StudyPlan, cube: xr.Dataset) -> Comparison:
    recipe, test = plan.recipe, plan.recipe.validation.test
    coast_km = recipe.prepare.coast_km
    return compare(
        match(plan.records, cube, list(plan.lags), lags=plan.lags, coast_km=coast_km),
        recipe.target,
        plan.features,
        recipe.models,
        test_start=test.start,
        test_end=test.end,
        folds=recipe.validation.folds,
        seed=recipe.seed,
    )


def _save(comparison: Comparison, plan: StudyPlan, key: str, folder: Path) -> None:
    results, table = folder / "results", comparison.table
    for name, model in {**comparison.models, "selected": comparison.model}.items():
        model.save(results / "models" / f"{name}.geofish")
    comparison.metrics.to_csv(results / "metrics.csv", index=False)
    comparison.predictions.to_csv(results / "predictions.csv", index=False)
    numbers = [n for n in ("lon", "lat", "cell_size", "effort", plan.recipe.target) if n in table]
    columns = {name: column_values(table, name) for name in (*numbers, *plan.features)}
    table[[*_TIMES, "split"]].assign(**columns).to_csv(results / "table.csv", index=False)
    if plan.recipe.export:
        write_table(table, results / f"tables/matched.{plan.recipe.export}")
    summary = {
        "selected": comparison.selected,
        "gains": [comparison.gain, comparison.gain_over_mean],
        "attrs": table.attrs,
    }
    write_json(
        folder / "summary.json", {**summary, "key": key, "stamp": output_stamp(files_in(results))}
    )


def _load(folder: Path, models: list[str]) -> Comparison:
    summary, results = read_json(folder / "summary.json"), folder / "results"

    def read(name: str, dates: list[str]) -> pd.DataFrame:
        return pd.read_csv(results / name, parse_dates=dates, date_format="ISO8601")

    table = read("table.csv", _TIMES)
    table.attrs = summary["attrs"]
    return Comparison(
        {name: load_model(results / "models" / f"{name}.geofish") for name in models},
        summary["selected"],
        table,
        read("metrics.csv", []),
        read("predictions.csv", _TIMES),
        *(Gain(*gain) for gain in summary["gains"]),
    )
