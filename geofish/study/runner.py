"""`run`: a recipe from end to end. The stages load only if there is something to do."""

import logging
import time
from collections.abc import Mapping
from dataclasses import dataclass
from math import inf
from pathlib import Path
from typing import Any

from geofish.core.buckets import Place, S3Path, place
from geofish.core.errors import InputError, RecipeError
from geofish.core.files import PathLike, find_files
from geofish.core.hashes import code_digest, digest, input_stamp
from geofish.study.forecast_recipe import ForecastRecipe
from geofish.study.index_recipe import IndexRecipe
from geofish.study.loading import load_recipe
from geofish.study.outputs import STORES, ZONE_FILES, OutputFolder
from geofish.study.provenance import library_versions
from geofish.study.recipe import CubeRecipe

log = logging.getLogger("geofish")
RecipeLike = PathLike | Mapping[str, Any]


@dataclass(frozen=True)
class Results:
    """Where a run's outputs are, and its findings as sentences."""

    folder: Path
    findings: list[str]
    was_up_to_date: bool = False

    @property
    def report(self) -> Path:
        return self.folder / "report.html"


def run(
    recipe: RecipeLike,
    out: PathLike | None = None,
    *,
    data: PathLike | None = None,
    stores: str | None = None,
) -> Results:
    """Build the cube, fit and test the models, map the scenarios, and write the report.

    A rerun does only what has changed, and a killed run resumes. Earlier results stay as they
    are until the new ones are complete.

    Parameters
    ----------
    recipe : path or mapping
        A YAML file, or its keys.
    out : path, optional
        The output folder; `results/NAME` for a recipe `NAME.yaml` by default.
    data : path, optional
        Where the recipe's relative paths start; its own folder by default.
    stores : str, optional
        `s3://BUCKET/PREFIX`, under which to keep the cube and the maps instead of in `out`.
    """
    checked, folder = load_recipe(recipe, data), _output_folder(recipe, out, stores)
    stamps = [input_stamp(path) for path in _input_files(checked, folder)]
    key = digest(
        checked.model_dump(),
        stamps,
        code_digest("."),
        library_versions(),
        _sources_key(checked),
        folder.bucket,
    )
    summary = folder.finished(key)
    if summary and time.time() < (summary["expires"] or inf):
        return Results(folder.root, summary["findings"], was_up_to_date=True)

    if isinstance(checked, ForecastRecipe):
        from geofish.study.forecast_stages import run_forecast

        return Results(folder.root, run_forecast(checked, folder, key))
    if isinstance(checked, IndexRecipe):
        from geofish.study.index_stages import run_index

        return Results(folder.root, run_index(checked, folder, key))
    from geofish.study.stages import run_stages

    return Results(folder.root, run_stages(checked, folder, key))


def run_cube(
    recipe: RecipeLike,
    out: PathLike | None = None,
    *,
    data: PathLike | None = None,
    stores: str | None = None,
) -> Place:
    """Build a recipe's cube alone, and give its path."""
    from geofish.study.planning import plan_recipe_cube, with_area

    checked, folder = load_recipe(recipe, data), _output_folder(recipe, out, stores)
    _input_files(checked.model_copy(update={"records": [], "scenarios": {}}), folder)
    plan = plan_recipe_cube(with_area(checked)[0])
    plan.require_access()
    folder.require_free(["cube.zarr"])
    with folder.writing():
        plan.write(folder.published("cube.zarr"))
    if (folder.root / "report.html").exists():
        log.warning(
            "The other results in %s are from an earlier cube; run the recipe to renew them.",
            folder.root,
        )
    return folder.published("cube.zarr")


def _output_folder(recipe: RecipeLike, out: PathLike | None, stores: str | None) -> OutputFolder:
    name = "study" if isinstance(recipe, Mapping) else Path(recipe).stem
    root = place(Path("results", name) if out is None else out)
    bucket = None if stores is None else place(stores)
    if isinstance(root, S3Path) or isinstance(bucket, Path):
        raise InputError(
            "Expected a folder for --out, which holds the report, and s3://BUCKET/PREFIX for "
            "--stores, which holds the cube and the maps."
        )
    return OutputFolder(root, bucket)


def _sources_key(recipe: CubeRecipe) -> list[object]:
    """Changes with the catalog's entries, and when the cache is cleared."""
    sources = [section.source for section in recipe.field_sections() if section.source]
    if not sources:
        return []
    from geofish.core.cache import cache_generation
    from geofish.sources.catalog import find_entry, load_catalog

    catalog = load_catalog(recipe.catalogs)
    return [cache_generation(), *(find_entry(catalog, source) for source in sources)]


def _input_files(recipe: CubeRecipe, folder: OutputFolder) -> list[Path]:
    paths = [
        path
        for section in recipe.field_sections()
        for path in (section.path, section.grid_file)
        if path
    ]
    files = [file for path in paths for file in find_files(path)]
    files += [*recipe.record_files(), *recipe.zone_files()]
    for file in files:
        if file.resolve() in [folder.root / name for name in (*STORES, *ZONE_FILES)]:
            raise RecipeError(
                f"The recipe reads {file}, which this run would replace. Choose another --out."
            )
    return files
