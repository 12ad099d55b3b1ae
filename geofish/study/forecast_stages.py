"""The stages of a forecast's run. Each finished search is kept until its inputs change."""

import json
from pathlib import Path
from typing import Any

import pandas as pd

from geofish.core.errors import listing
from geofish.core.notes import write_json
from geofish.forecast.forecasting import Forecasts, forecasts_of
from geofish.forecast.jobs import Jobs
from geofish.records.exporting import without_formulas
from geofish.records.panels import match_zones, zones_of_rows
from geofish.report.forecasts.page import REPORT_NAMES, write_forecast_report
from geofish.report.forecasts.study import ForecastStudy, Regions
from geofish.report.page import CITATIONS
from geofish.study.forecast_planning import ForecastPlan, design_of, plan_forecast
from geofish.study.forecast_recipe import ForecastRecipe
from geofish.study.outputs import OutputFolder
from geofish.study.provenance import provenance

_MODEL = "models/selected.geofish"
_TABLES = {
    **{name: f"{name}.csv" for name in ("forecast", "metrics", "predictions", "panels", "drivers")},
    **{name: f"tables/{name}.csv" for name in ("shap", "screening", "trials", "series")},
}
_MATCHED = "tables/matched.csv"


def run_forecast(recipe: ForecastRecipe, folder: OutputFolder, key: str) -> list[str]:
    """Make every output and publish them together; gives the findings."""
    plan = plan_forecast(recipe)
    recipe, table, features = plan.recipe, plan.table, plan.design.panels.variables
    if plan.cube:
        plan.cube.require_access()
    stores = ["cube.zarr"] * bool(plan.cube)
    folder.require_free(
        [*_TABLES.values(), _MATCHED, _MODEL, *REPORT_NAMES, "provenance.json", *stores]
    )
    with folder.writing():
        datasets = {}
        if plan.cube:
            cube = plan.cube.write(folder.waiting("cube.zarr"), folder.published("cube.zarr"))
            table = match_zones(
                table, cube, plan.zones.get("", plan.zones or None), features, partial=True
            )
            datasets = {name: cube[name] for name in features}
        jobs = Jobs(folder.private / "searches")
        result = forecasts_of(design_of(recipe, table, features), jobs, None, recipe.simulated)
        result.model.save(folder.files / _MODEL)
        _write_tables(result, table, folder.files)

        credited = [
            *table.attrs.get("citations", ()),
            *(own.attrs.get("citation") for own in datasets.values()),
        ]
        citations = [*dict.fromkeys(filter(None, credited)), *CITATIONS]
        study = ForecastStudy(
            title=recipe.title,
            is_simulated=recipe.simulated,
            result=result,
            records=table.attrs,
            records_file=listing(dict.fromkeys(file.name for file in recipe.record_files())),
            variables=datasets,
            regions=_regions(plan),
            citations=citations,
        )
        findings = write_forecast_report(study, folder.files)
        inputs = [
            *(plan.cube.inputs if plan.cube else ()),
            *recipe.record_files(),
            *recipe.zone_files(),
        ]
        attrs = {name: variable.attrs for name, variable in datasets.items()}
        made_from = provenance(
            recipe.keys(), inputs, attrs, citations, folder.private / "hashes.json"
        )
        write_json(
            folder.files / "provenance.json",
            made_from | {"selected": result.model.members, "records": table.attrs},
        )
        expires = plan.cube and plan.cube.expires()
        folder.publish(key, {"findings": findings, "expires": expires}, stores)
        jobs.forget_unused()
    return findings


def _write_tables(result: Forecasts, matched: pd.DataFrame, folder: Path) -> None:
    tables = {file: getattr(result, name) for name, file in _TABLES.items()} | {_MATCHED: matched}
    for file, table in tables.items():
        nested = {
            name: table[name].map(json.dumps) for name in ("settings", "members") if name in table
        }
        (folder / file).parent.mkdir(exist_ok=True)
        without_formulas(table.assign(**nested)).to_csv(folder / file, index=False)


def _regions(plan: ForecastPlan) -> list[Regions]:
    """Coastal zones may overlap, so a map colours the land that they lie around."""
    if not plan.zones:
        return []
    from geofish.spatial.zones.reading import read_zones
    from geofish.study.area import grid_around

    panels, found = plan.design.panels, []
    for name, (rows, zones, zone) in zones_of_rows(
        panels.keys, plan.zones.get("", plan.zones)
    ).items():
        section = plan.recipe.zone_sets()[name]
        keys: Any = section.model_dump(include={"name", "layer", "crs"}, exclude_none=True)
        shapes = (
            read_zones(section.path, **keys, select=zones["zone"].tolist())
            .set_index("zone")
            .loc[zones["zone"]]
        )
        grids = (grid_around(own, "0.25").value() for own in (zones, shapes))
        found.append(
            Regions(
                name,
                [panels.names[row] for row in rows],
                zone,
                zones,
                shapes.geometry.to_numpy(),
                *grids,
            )
        )
    return found
