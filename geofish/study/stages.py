"""The stages of a run, each keyed by what it depends on."""

from pathlib import Path
from typing import Any

import pandas as pd
import xarray as xr

import geofish
from geofish.core.buckets import Place
from geofish.core.errors import listing
from geofish.core.hashes import code_digest, digest
from geofish.core.notes import write_json
from geofish.cube.store import content_key
from geofish.records.exporting import write_grid, write_table
from geofish.records.sampling import sea_variable
from geofish.report.page import CITATIONS, report_names, write_report
from geofish.report.study import Study
from geofish.study import fit_stage, projection_stage
from geofish.study.outputs import STORES, ZONE_FILES, OutputFolder
from geofish.study.planning import StudyPlan, plan_study
from geofish.study.projection_sections import Projecting
from geofish.study.provenance import library_versions, provenance
from geofish.study.recipe import Recipe

_ZONAL_MEANS = "zonal_means.csv"
# These keys reach the fit only through the cube's values or the comparisons, if at all.
_NOT_OF_THE_FIT = (
    *("title", "catalogs", "variables", "features", "report", "export"),
    *Projecting.model_fields,
)


def run_stages(recipe: Recipe, folder: OutputFolder, key: str) -> list[str]:
    """Make every output and publish them together; gives the findings."""
    plan = plan_study(recipe)
    recipe, has_zones = plan.recipe, plan.zones is not None
    explained = recipe.report.models if recipe.report.explained is None else recipe.report.explained
    names = [
        *fit_stage.output_names(plan),
        *projection_stage.output_names(recipe),
        *report_names(recipe.scenarios, recipe.ensembles, explained, has_zones),
        "provenance.json",
    ]
    names += [*ZONE_FILES, _ZONAL_MEANS] * has_zones
    names += [f"tables/grid.{recipe.export}"] * bool(recipe.export)
    for each in plan.cubes:
        each.require_access()
    folder.require_free([*STORES, *names])
    with folder.writing():
        cube_path = folder.waiting("cube.zarr")
        cube = plan.cube.write(cube_path, reuse=folder.published("cube.zarr"))

        fit_key, fit_folder = _fit_key(plan, cube_path), folder.private / "fit"
        fitted = fit_stage.fitted(plan, cube, fit_key, fit_folder)
        comparison = fitted.comparisons[-1]
        fit_stage.copy_outputs(fit_folder, plan, folder.files)
        series, cube = cube, plan.ocean(cube)
        area, means = _area(plan, cube)
        stage = projection_stage.ProjectionStage(plan, series, area, comparison, fit_key, folder)
        maps, projection = stage.run(content_key(cube_path, _mapped_from(plan, series)))
        mapped = stage.mapped(series)
        if recipe.export:
            path = folder.files / f"tables/grid.{recipe.export}"
            write_grid(mapped, path, list(plan.lags), lags=plan.lags)
        zones, means = _write_zones(plan, comparison.table, maps, means, folder.files)

        credited = [
            v.attrs.get("citation") for own in (cube, *stage.built.values()) for v in own.values()
        ]
        credited = [*plan.records.attrs.get("citations", ()), *credited]
        citations = [*dict.fromkeys(filter(None, credited)), *CITATIONS]
        study = Study(
            title=recipe.title,
            is_simulated=recipe.simulated,
            grid=recipe.grid.value(),
            period=recipe.period.value(),
            records_file=listing(dict.fromkeys(file.name for file in recipe.record_files())),
            cube=mapped[list(recipe.variables)],
            comparisons=fitted.comparisons,
            measured=fitted.measured,
            matched=fitted.matched,
            maps=maps,
            zones=zones,
            zonal_means=means,
            projection=projection,
            reference=recipe.reference,
            year=recipe.report.year,
            shown_models=recipe.report.models,
            explained_models=explained,
            geoshapley_model=recipe.report.geoshapley,
            series=[
                *(str(name) for name, field in series.items() if "time" in field.dims),
                *(() if recipe.map_features else recipe.measured),
            ],
            citations=citations,
            seed=recipe.seed,
        )
        findings = write_report(study, folder.files)
        datasets = {str(name): variable.attrs for name, variable in cube.items()}
        made_from = provenance(
            recipe.keys(), plan.inputs, datasets, citations, folder.private / "hashes.json"
        )
        made_from |= {"models": {name: model.training for name, model in comparison.models.items()}}
        made_from |= {"selected": comparison.selected, "records": comparison.table.attrs}
        write_json(folder.files / "provenance.json", made_from)
        expires = min(filter(None, (each.expires() for each in plan.cubes)), default=None)
        folder.publish(key, {"findings": findings, "expires": expires}, STORES)
    return findings


def _area(plan: StudyPlan, cube: xr.Dataset) -> tuple[Any, Any]:
    """The shape to map, and the variables' means in each zone; None for both without zones."""
    if plan.zones is None:
        return None, None
    from geofish.study.area import mapped_area, zonal_table

    means = zonal_table(cube[list(plan.recipe.variables)], plan.zones)
    return mapped_area(plan.zones, means), means


def _write_zones(
    plan: StudyPlan, used: pd.DataFrame, maps: xr.Dataset, means: Any, folder: Path
) -> tuple[Any, Any]:
    """Gives the zones with their counts of records, and the means with the predictions'."""
    if plan.zones is None:
        return None, None
    from geofish.study.area import joined_means, records_by_zone, zonal_table

    predicted = zonal_table(maps[["prediction"]], plan.zones)
    means = joined_means([predicted, means])
    write_table(means, folder / _ZONAL_MEANS)
    zones = plan.zones.assign(records=records_by_zone(used, plan.zones))
    for name in ZONE_FILES:
        geofish.write_zones(zones, folder / name)
    return zones, means


def _mapped_from(plan: StudyPlan, cube: xr.Dataset) -> list[str]:
    """The variables that a map can depend on. One more may only tell the sea from land."""
    changed = [name for own in plan.recipe.scenarios.values() for name in own]
    sea = sea_variable(cube, [])
    return [*plan.lags, *plan.recipe.measured, *changed, *([] if sea is None else [str(sea.name)])]


def _fit_key(plan: StudyPlan, cube_path: Place) -> str:
    return digest(
        plan.recipe.keys(*_NOT_OF_THE_FIT),
        plan.comparisons,
        plan.records_stamp,
        content_key(
            cube_path,
            [n for n in plan.recipe.variables if n in (*plan.lags, *plan.recipe.measured)],
        ),
        code_digest(
            "spatial",
            "tables",
            "records",
            "validation",
            "trees",
            "predictors",
            "learners",
            "model",
            "study",
        ),
        library_versions(),
    )
