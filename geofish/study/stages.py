"""The stages of a run, each keyed by what it depends on."""

from pathlib import Path

from geofish.core.files import code_digest, digest, write_json
from geofish.cube.store import content_key, open_store
from geofish.maps.export import store_maps
from geofish.maps.scenarios import project
from geofish.report.page import CITATIONS, report_names, write_report
from geofish.report.summary import Study
from geofish.study import fit_stage
from geofish.study.outputs import STORES, OutputFolder
from geofish.study.planning import StudyPlan, plan_study
from geofish.study.provenance import library_versions, provenance
from geofish.study.recipe import Recipe


def run_stages(recipe: Recipe, folder: OutputFolder, key: str) -> list[str]:
    """Make every output and publish them together; gives the findings."""
    plan, scenarios = plan_study(recipe), recipe.scenario_changes()
    names = [*fit_stage.output_names(recipe.models), *report_names(scenarios), "provenance.json"]
    plan.cube.require_access()
    folder.require_free([*STORES, *names])
    with folder.writing():
        cube_path, maps_path = folder.stores / "cube.zarr", folder.stores / "maps.zarr"
        cube = plan.cube.write(cube_path, reuse=folder.root / "cube.zarr")

        fit_key, fit_folder = _fit_key(plan, cube_path), folder.private / "fit"
        comparison = fit_stage.fitted(plan, cube, fit_key, fit_folder)
        fit_stage.copy_outputs(fit_folder, recipe.models, folder.files)

        maps = project(comparison.model, cube, scenarios, records=plan.records)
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

        credited = [part.attrs.get("citation") for part in (plan.records, *cube.values())]
        citations = [*dict.fromkeys(filter(None, credited)), *CITATIONS]
        assert recipe.records is not None
        study = Study(
            title=recipe.title,
            is_simulated=recipe.simulated,
            grid=recipe.grid.value(),
            period=recipe.period.value(),
            records_file=Path(recipe.records.path).name,
            cube=cube[list(recipe.variables)],
            comparison=comparison,
            maps=open_store(maps_path),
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


def _fit_key(plan: StudyPlan, cube_path: Path) -> str:
    return digest(
        plan.recipe.keys("title", "variables", "scenarios", "features"),
        plan.features,
        plan.records_stamp,
        content_key(cube_path, list(plan.lags)),
        code_digest("tables", "records", "validation", "trees", "learners", "model", "study"),
        library_versions(),
    )
