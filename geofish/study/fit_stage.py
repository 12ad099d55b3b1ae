"""Matching and fitting, kept between runs for as long as nothing that they depend on changes."""

import shutil
from pathlib import Path
from typing import Any, NamedTuple

import pandas as pd
import xarray as xr

from geofish.core.feature import COORDINATE_FEATURES
from geofish.core.steps import CYCLES
from geofish.model.agreement import agreement
from geofish.model.comparison import Comparison, compare
from geofish.model.design import SELECTED
from geofish.model.files import load_model
from geofish.model.inputs import level_names
from geofish.records.background import BACKGROUND
from geofish.records.confidential import VESSELS
from geofish.records.exporting import as_text, write_table
from geofish.records.matching import match
from geofish.records.placing import holds_numbers
from geofish.study.measured import measured_columns, require_alike, with_measured
from geofish.study.outputs import kept
from geofish.study.planning import StudyPlan
from geofish.validation.intervals import Gain

_TABLES = ("table", "metrics", "predictions")
_MATCHED = "tables/matched.parquet"
_PLAIN = ("selected", "criterion", "schemes", "group")
_GAINS = (
    "gains",
    "gains_over_mean",
    "differences",
    "independent_gains",
    "independent_gains_over_mean",
)
_OF_RECORDS = (
    "time",
    "time_end",
    *CYCLES,
    "split",
    "lon",
    "lat",
    "cell_size",
    "effort",
    "records",
    "occurrence",
    BACKGROUND,
    VESSELS,
)


class Fitted(NamedTuple):
    """The last of the `comparisons` draws the maps.

    `measured` and `matched` have each record's two values of the features that have both.
    """

    comparisons: list[Comparison]
    measured: pd.DataFrame
    matched: pd.DataFrame


def output_names(plan: StudyPlan) -> list[str]:
    recipe, pairs = plan.recipe, zip(plan.endings, plan.comparisons, strict=True)
    names = [name + end for end, keys in pairs for name in (*keys["models"], SELECTED)]
    return [
        "metrics.csv",
        "predictions.csv",
        *(f"models/{name}.geofish" for name in names),
        *([f"tables/matched.{recipe.export}"] if recipe.export else []),
    ]


def fitted(plan: StudyPlan, cube: xr.Dataset, key: str, folder: Path) -> Fitted:
    """The comparisons of models, from `folder` if it holds those with this key."""
    summaries = kept(folder, key, lambda results: _save(_compared(plan, cube), plan, results))
    return _load(folder / "results", plan, summaries)


def copy_outputs(folder: Path, plan: StudyPlan, destination: Path) -> None:
    for name in output_names(plan):
        (destination / name).parent.mkdir(exist_ok=True)
        if name == "tables/matched.csv":
            write_table(pd.read_parquet(folder / "results" / _MATCHED), destination / name)
        else:
            shutil.copyfile(folder / "results" / name, destination / name)


def _compared(plan: StudyPlan, cube: xr.Dataset) -> Fitted:
    recipe, (first, *others) = plan.recipe, plan.comparisons
    twins = [name for name in recipe.measured if name in recipe.variables]
    variables = list(dict.fromkeys([*plan.lags, *twins]))

    def matched_to(records: pd.DataFrame, ocean: xr.Dataset) -> tuple[pd.DataFrame, pd.DataFrame]:
        options: Any = {"lags": plan.lags, "coast_km": recipe.prepare.coast_km}
        matched = match(records.reset_index(drop=True), ocean, variables, **options)
        return with_measured(matched, measured_columns(recipe, records, ocean)), matched

    apart = (None, None) if plan.independent is None else matched_to(plan.independent, cube)
    cube = plan.ocean(cube)
    measured, matched = matched_to(plan.records, cube)
    used = [feature.variable for feature in plan.design.rows.features if not feature.levels]
    if (stood_for := [name for name in twins if name in used]) and not others:
        require_alike(agreement(measured, matched, stood_for), measured)
    if set(used) <= {*recipe.variables, *COORDINATE_FEATURES}:
        first = first | {"cube": cube, "substitute": matched if stood_for else None}
    comparisons = [
        compare(measured, recipe.target, **first, independent=apart[0], seed=recipe.seed)
    ]
    comparisons += [
        compare(matched, recipe.target, **keys, cube=cube, independent=apart[1], seed=recipe.seed)
        for keys in others
    ]
    return Fitted(comparisons, measured[twins], matched[twins])


def _save(results: Fitted, plan: StudyPlan, folder: Path) -> list[dict[str, Any]]:
    recipe, pairs = plan.recipe, list(zip(plan.endings, results.comparisons, strict=True))
    for end, comparison in pairs:
        for name, model in {**comparison.models, SELECTED: comparison.model}.items():
            levels = {n: v for n, v in recipe.categorical.items() if v and n in model.levels}
            model.at(**levels).save(folder / "models" / f"{name}{end}.geofish")
        tables = _slim(comparison.table, plan), comparison.metrics, comparison.predictions
        for name, table in zip(_TABLES, tables, strict=True):
            _write_private(table, folder / f"{name}{end}.parquet")
        for name in ("metrics", "predictions"):
            table = getattr(comparison, name)
            table = table.assign(model=table["model"] + end) if end else table
            table = table.assign(group=as_text(table["group"])) if comparison.group else table
            table.to_csv(folder / f"{name}.csv", index=False, mode="a", header=not end)
    for name in ("measured", "matched"):
        _write_private(getattr(results, name), folder / f"{name}.parquet")
    # Kept whether or not it is asked for, so that asking needs no new fit.
    write_table(
        results.comparisons[0].table.drop(columns=VESSELS, errors="ignore"), folder / _MATCHED
    )
    return [
        {name: getattr(comparison, name) for name in (*_PLAIN, *_GAINS)}
        | {"attrs": comparison.table.attrs}
        for comparison in results.comparisons
    ]


def _slim(table: pd.DataFrame, plan: StudyPlan) -> pd.DataFrame:
    """What the report needs of the records."""
    names = [*_OF_RECORDS, plan.recipe.target, table.attrs.get("abundance"), *plan.features]
    table = table[[name for name in dict.fromkeys(names) if name in table]]
    mixed = [name for name in table if table[name].dtype == object]
    return table.assign(
        **{
            n: table[n].astype(float) if holds_numbers(table[n]) else level_names(table, n)
            for n in mixed
        }
    )


def _write_private(table: pd.DataFrame, path: Path) -> None:
    table = table.copy(deep=False)
    table.attrs = {}
    table.to_parquet(path, index=False)


def _load(results: Path, plan: StudyPlan, summaries: list[dict[str, Any]]) -> Fitted:
    comparisons = []
    for end, wanted, own in zip(plan.endings, plan.comparisons, summaries, strict=True):
        tables = {name: pd.read_parquet(results / f"{name}{end}.parquet") for name in _TABLES}
        tables["table"].attrs = own["attrs"]
        gains = {name: {key: Gain(*gain) for key, gain in own[name].items()} for name in _GAINS}
        models = {n: load_model(results / "models" / f"{n}{end}.geofish") for n in wanted["models"]}
        keys: Any = {name: own[name] for name in _PLAIN} | tables | gains
        comparisons.append(Comparison(models=models, **keys))
    return Fitted(
        comparisons, *(pd.read_parquet(results / f"{n}.parquet") for n in ("measured", "matched"))
    )
