"""`check`: what a recipe would do, found without the network."""

import numpy as np

from geofish.core.errors import CredentialsError, MissingExtraError, listing
from geofish.core.files import PathLike, files_in, format_size
from geofish.cube.building import CubePlan, naming
from geofish.study.inspection import describe_field, describe_records
from geofish.study.loading import load_recipe
from geofish.study.planning import plan_recipe_cube, plan_study


def check_recipe(path: PathLike, data: PathLike | None = None) -> list[str]:
    """Check a recipe against its files and the catalog, and describe the run that it would make."""
    recipe = load_recipe(path, data)
    study = plan_study(recipe) if recipe.records else None
    cube = study.cube if study else plan_recipe_cube(recipe)
    grid, period, dataset = recipe.grid.value(), recipe.period.value(), cube.dataset
    read = sum(file.stat().st_size for path in cube.inputs for file in files_in(path))
    lines = [
        recipe.title,
        f"Grid: {grid}, {grid.shape[0]} × {grid.shape[1]} cells",
        f"Period: {period}, {len(period.spans.starts):,} steps of a {period.step}",
        f"Cube: {format_size(dataset.nbytes)} before compression, from {len(cube.remote):,} remote "
        f"variable(s) and {len(cube.inputs):,} local file(s) of {format_size(read)}",
        *(
            line
            for name in recipe.variables
            for line in describe_field(dataset[name], sample=False)
        ),
    ]
    if study is None:
        lines.append("No records, so this recipe is for `geofish cube`.")
    else:
        lines += [
            *describe_records(study.records),
            f"Target: {recipe.target}, from the features {listing(study.features)}",
            f"Models: {listing(recipe.models)}",
            f"Split: {np.sum(study.folds >= 0):,} records to train on, in {study.folds.max() + 1} "
            f"blocks of years, and {np.sum(study.folds < 0):,} to test on",
            f"Scenarios: {listing(recipe.scenarios)}",
        ]
    missing = _missing_access(cube)
    verdict = (
        "is valid, but cannot run until what is missing is there" if missing else "is ready to run"
    )
    return [
        *lines,
        *_downloads(cube),
        *(f"Missing: {text}" for text in missing),
        f"The recipe {verdict}.",
    ]


def _downloads(cube: CubePlan) -> list[str]:
    lines: list[str] = []
    sizes: dict[tuple, float] = {}
    for name, remote in cube.remote.items():
        requests, size = remote.pending(), 0.0
        for request in requests:
            # Variables that come from the same whole files download them once.
            is_shared = request.entry.service in ("url", "argo")
            own = request.variable.request or request.variable.name
            key = (
                (request.id.replace("{name}", own), request.entry.base and own)
                if is_shared
                else (name, own)
            )
            estimate = remote.service.estimate(request) * (
                1
                if is_shared or request.entry.service == "cds"
                else 1 + len(remote.spec.references)
            )
            size += max(estimate - sizes.get(key, 0), 0)
            sizes[key] = max(estimate, sizes.get(key, 0))
        steps = (
            f"{len(remote.lacking()):,} of {len(remote.labels):,} step(s), "
            if remote.is_series
            else ""
        )
        what = (
            f"{steps}about {format_size(size)}"
            if size
            else f"{steps}from files that are fetched already"
            if requests
            else "in the cache"
        )
        lines.append(f"  {name}: {remote.spec.source} ({remote.entry.service}), {what}")
    total = sum(sizes.values())
    return [
        f"Downloads: about {format_size(total)}" if total else "Downloads: nothing to download",
        *lines,
    ]


def _missing_access(cube: CubePlan) -> list[str]:
    missing: dict[str, list[str]] = {}
    for name, remote in cube.remote.items():
        with naming(name):
            try:
                for request in remote.pending():
                    remote.service.require_access(request)
            except (CredentialsError, MissingExtraError) as error:
                missing.setdefault(str(error), []).append(name)
    return [f"{text} (for {listing(names)})" for text, names in missing.items()]
