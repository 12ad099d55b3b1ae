"""The stages of a run, each keyed by what it depends on."""

from pathlib import Path
from typing import Any

import pandas as pd
import xarray as xr

import geofish
from geofish.core.errors import listing
from geofish.core.files import code_digest, digest, write_json
from geofish.cube.store import content_key, open_store
from geofish.maps.export import store_maps
from geofish.maps.scenarios import project
from geofish.records.exporting import write_grid, write_table
from geofish.report.page import CITATIONS, report_names, write_report
from geofish.report.summary import Study
from geofish.study import fit_stage
from geofish.study.observations import fished_cells
from geofish.study.outputs import STORES, ZONE_FILES, OutputFolder
from geofish.study.planning import StudyPlan, plan_study
from geofish.study.provenance import library_versions, provenance
from geofish.study.recipe import Recipe

_ZONAL_MEANS = "zonal_means.csv"


def run_stages(recipe: Recipe, folder: OutputFolder, key: str) -> list[str]:
    """Make every output and publish them together; gives the findings."""
    plan, scenarios = plan_study(recipe), recipe.scenario_changes()
    recipe, has_zones = plan.recipe, plan.zones is not None
    names = [
        *fit_stage.output_names(recipe),
        *report_names(scenarios, has_zones),
        "provenance.json",
    ]
    names += [*ZONE_FILES, _ZONAL_MEANS] * has_zones
    names += [f"tables/grid.{recipe.export}"] * bool(recipe.export)
    plan.cube.require_access()
    folder.require_free([*STORES, *names])
    with folder.writing():
        cube_path, maps_path = folder.stores / "cube.zarr", folder.stores / "maps.zarr"
        cube = plan.cube.write(cube_path, reuse=folder.root / "cube.zarr")

        fit_key, fit_folder = _fit_key(plan, cube_path), folder.private / "fit"
        comparison = fit_stage.fitted(plan, cube, fit_key, fit_folder)
        fit_stage.copy_outputs(fit_folder, recipe, folder.files)

        area, means = _area(plan, cube)
        mapped = cube if area is None else geofish.clip(cube, area, crop=False)
        maps = project(comparison.model, mapped, scenarios, records=fished_cells(plan.records))
        maps = maps if area is None else geofish.clip(maps, area, crop=False)
        maps_key = digest(
            fit_key, content_key(cube_path, list(recipe.variables)), code_digest("maps")
        )
        store_maps(
            maps.assign_attrs(title=recipe.title),
            maps_path,
            lambda labels: (maps_key, [scenarios.get(name) for name in labels.get("scenario", ())]),
            kind=STORES["maps.zarr"],
            reuse=folder.root / "maps.zarr",
        )

        if recipe.export:
            path = folder.files / f"tables/grid.{recipe.export}"
            write_grid(mapped, path, list(plan.lags), lags=plan.lags)
        maps = open_store(maps_path)
        zones, means = _write_zones(plan, comparison.table, maps, means, folder.files)

        credited = [variable.attrs.get("citation") for variable in cube.values()]
        credited = [*plan.records.attrs.get("citations", ()), *credited]
        citations = [*dict.fromkeys(filter(None, credited)), *CITATIONS]
        study = Study(
            title=recipe.title,
            is_simulated=recipe.simulated,
            grid=recipe.grid.value(),
            period=recipe.period.value(),
            records_file=listing(dict.fromkeys(file.name for file in recipe.record_files())),
            cube=cube[list(recipe.variables)],
            comparison=comparison,
            maps=maps,
            zones=zones,
            zonal_means=means,
            scenarios=scenarios,
            citations=citations,
            seed=recipe.seed,
        )
        findings = write_report(study, folder.files)
        datasets = {str(name): variable.attrs for name, variable in cube.items()}
        made_from = provenance(
            recipe.keys(), plan.inputs, datasets, citations, folder.private / "hashes.json"
        )
        made_from |= {"selected": comparison.selected, "records": comparison.table.attrs}
        write_json(folder.files / "provenance.json", made_from)
        folder.publish(key, {"findings": findings, "expires": plan.cube.expires()})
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


def _fit_key(plan: StudyPlan, cube_path: Path) -> str:
    return digest(
        plan.recipe.keys("title", "variables", "scenarios", "features"),
        plan.features,
        plan.records_stamp,
        content_key(cube_path, list(plan.lags)),
        code_digest(
            "spatial", "tables", "records", "validation", "trees", "learners", "model", "study"
        ),
        library_versions(),
    )
