"""The run of an index's recipe."""

from geofish.abundance.standardising import IndexDesign, design_index, index_of
from geofish.core.errors import listing
from geofish.core.notes import write_json
from geofish.core.period import Period
from geofish.records.combining import combine_records
from geofish.records.exporting import write_table
from geofish.records.ledger import drop_rows
from geofish.records.placing import is_dated, is_in_period
from geofish.records.reading import read_records
from geofish.study.index_recipe import IndexRecipe
from geofish.study.outputs import OutputFolder
from geofish.study.provenance import provenance

_TABLES = {"table": "index.csv", "steps": "steps.csv", "influence": "influence.csv"}


def plan_index(recipe: IndexRecipe) -> IndexDesign:
    records = combine_records([read_records(**section.keys()) for section in recipe.records])
    if "on_land" in records and not recipe.simulated:
        records = drop_rows(records, records["on_land"].eq(True), "on land")
    if recipe.period and is_dated(records):
        is_inside = is_in_period(records, Period(**recipe.period.keys()))
        records = drop_rows(records, ~is_inside, "outside the period")
    records.attrs["simulated"] = recipe.simulated
    grid = recipe.grid.value() if recipe.grid else None
    return design_index(records, recipe.target, grid, recipe.index)


def run_index(recipe: IndexRecipe, folder: OutputFolder, key: str) -> list[str]:
    """Make every output and publish them together; gives the findings."""
    from geofish.report.indices.page import CITATION, REPORT_NAMES, IndexStudy, write_index_report

    design = plan_index(recipe)
    folder.require_free([*_TABLES.values(), *REPORT_NAMES, "provenance.json"])
    with folder.writing():
        result = index_of(design, recipe.seed)
        for name, file in _TABLES.items():
            write_table(getattr(result, name).reset_index(), folder.files / file)
        files, citations = recipe.record_files(), [*result.records.get("citations", ()), CITATION]
        study = IndexStudy(
            title=recipe.title,
            is_simulated=recipe.simulated,
            result=result,
            records_file=listing(dict.fromkeys(file.name for file in files)),
            citations=citations,
        )
        findings = write_index_report(study, folder.files)
        made_from = provenance(recipe.keys(), files, {}, citations, folder.private / "hashes.json")
        about = {
            name: getattr(result, name)
            for name in ("model", "family", "effort", "fixed", "records")
        }
        write_json(folder.files / "provenance.json", made_from | about)
        folder.publish(key, {"findings": findings, "expires": None})
    return findings
