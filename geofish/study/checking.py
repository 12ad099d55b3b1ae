"""`check`: what a recipe would do, found without the network."""

from typing import Any

import numpy as np

from geofish.core.errors import CredentialsError, MissingExtraError, listing
from geofish.core.files import PathLike, files_in, format_size
from geofish.cube.building import CubePlan, naming
from geofish.forecast.forecaster import describe_series
from geofish.forecast.options import BASELINES
from geofish.sources.services.request import Request
from geofish.study.forecast_planning import ForecastPlan, plan_forecast
from geofish.study.forecast_recipe import ForecastRecipe
from geofish.study.index_recipe import IndexRecipe
from geofish.study.index_stages import plan_index
from geofish.study.inspection import describe_field, describe_records
from geofish.study.loading import load_recipe
from geofish.study.planning import StudyPlan, plan_recipe_cube, plan_study, with_area
from geofish.study.recipe import CubeRecipe


def check_recipe(path: PathLike, data: PathLike | None = None) -> list[str]:
    """Check a recipe against its files and the catalog, and describe the run that it would make."""
    recipe = load_recipe(path, data)
    if isinstance(recipe, IndexRecipe):
        return [recipe.title, *_describe_index(recipe), "The recipe is ready to run."]
    runs: dict[str, CubePlan] = {}
    if isinstance(recipe, ForecastRecipe):
        plan = plan_forecast(recipe)
        recipe, zones, cube, about = plan.recipe, plan.zones, plan.cube, _describe_forecast(plan)
    elif recipe.records:
        study = plan_study(recipe)
        recipe, cube, runs, about = study.recipe, study.cube, study.runs, _describe_study(study)
        zones = {} if study.zones is None else {"": study.zones}
    else:
        recipe, zones = with_area(recipe)
        cube, about = (
            plan_recipe_cube(recipe),
            ["No records, so this recipe is for `geofish cube`."],
        )
    remote = (cube.remote if cube else {}) | {
        f"{v} in {name}": own for name, run in runs.items() for v, own in run.remote.items()
    }
    missing = _missing_access(remote)
    verdict = (
        "is valid, but cannot run until what is missing is there" if missing else "is ready to run"
    )
    return [
        recipe.title,
        *(_describe_cube(recipe, cube) if cube else [_describe_period(recipe)]),
        *(_describe_zones(name, own) for name, own in zones.items()),
        *about,
        *_downloads(remote),
        *(f"Missing: {text}" for text in missing),
        f"The recipe {verdict}.",
    ]


def _describe_period(recipe: CubeRecipe) -> str:
    period = recipe.period.value()
    return f"Period: {period}, {len(period.spans.starts):,} steps of a {period.step}"


def _describe_cube(recipe: CubeRecipe, cube: CubePlan) -> list[str]:
    grid, dataset = recipe.grid.value(), cube.dataset
    read = sum(file.stat().st_size for path in cube.inputs for file in files_in(path))
    return [
        f"Grid: {grid}, {grid.shape[0]} × {grid.shape[1]} cells",
        _describe_period(recipe),
        f"Cube: {format_size(dataset.nbytes)} before compression, from {len(cube.remote):,} remote "
        f"variable(s) and {len(cube.inputs):,} local file(s) of {format_size(read)}",
        *(
            line
            for name in recipe.variables
            for line in describe_field(dataset[name], sample=False)
        ),
    ]


def _describe_zones(name: str, zones: Any) -> str:
    areas = (f"{zone} ({km2:,.0f} km²)" for zone, km2 in zones[["zone", "area_km2"]].to_numpy())
    return f"Zones{f' of {name}' * bool(name)}: {listing(areas)}"


def _describe_study(study: StudyPlan) -> list[str]:
    recipe, design = study.recipe, study.design
    return [
        *describe_records(study.records),
        f"Target: {recipe.target}, from the features {listing(study.features)}",
        f"Models: {listing(recipe.models)}",
        f"Split: {np.sum(design.is_training):,} records to train on, in "
        f"{design.schemes['validation'].description}, and "
        f"{np.sum(~design.is_training):,} to test on",
        f"Scenarios: {listing(recipe.scenarios)}",
    ]


def _describe_forecast(plan: ForecastPlan) -> list[str]:
    design, panels = plan.design, plan.design.panels
    steps = (
        f"{name} {panels.describe(own[0], own[-1])}" for name, own in design.splits.steps().items()
    )
    notes = {
        name: describe_series(panels, each)
        for name, each in zip(panels.names, panels.series, strict=True)
    }
    trials = len(panels.series) * sum(own.trials for own in design.searches.values())
    return [
        *describe_records(plan.table),
        f"Panels: {len(notes):,}",
        *(f"  {name}: {note}" for name, note in notes.items() if note),
        f"Models: {listing([*BASELINES, *design.searches])}; {trials:,} trials in all",
        f"Split: {listing(steps)}",
        "Forecast: "
        f"{panels.describe(len(panels.times), len(panels.times) + design.options.horizon - 1)}",
    ]


def _describe_index(recipe: IndexRecipe) -> list[str]:
    options, strata, years, records = plan_index(recipe)
    terms = (
        f"{name} ({len(strata.levels[name]):,} levels)" if name in strata.levels else name
        for name in strata.terms
    )
    return [
        *describe_records(records),
        f"Index: of {recipe.target}, by {options.model} with the family {options.family}",
        f"Terms: {listing(terms)}",
        *(f"  {year}: {flags}" for year, flags in years["flags"].items() if flags),
    ]


def _downloads(variables: dict[str, Any]) -> list[str]:
    lines: list[str] = []
    sizes: dict[tuple, float] = {}
    for name, remote in variables.items():
        before, requests = sum(sizes.values()), remote.pending()
        for request in requests:
            key, passes = _what_is_sent(name, request, len(remote.spec.references))
            sizes[key] = max(sizes.get(key, 0), passes * remote.service.estimate(request))
        size = sum(sizes.values()) - before
        what = f"about {format_size(size)}" if size else "from files in the cache or listed above"
        if remote.is_series:
            what = f"{len(remote.lacking()):,} of {len(remote.labels):,} step(s), {what}"
        source = f"{remote.spec.source} ({remote.entry.service})"
        lines.append(f"  {name}: {source}, {what if requests else 'in the cache'}")
    total = sum(sizes.values())
    return [
        f"Downloads: {f'about {format_size(total)}' if total else 'nothing to download'}",
        *lines,
    ]


def _what_is_sent(name: str, request: Request, references: int) -> tuple[tuple, int]:
    """Whole files come once for all variables; a window comes again for each reference period."""
    own = request.variable.request or request.variable.name
    if request.entry.service in ("url", "argo"):
        return (request.id.replace("{name}", own), request.entry.base and own), 1
    return (name, own), 1 if request.entry.service == "cds" else 1 + references


def _missing_access(variables: dict[str, Any]) -> list[str]:
    missing: dict[str, list[str]] = {}
    for name, remote in variables.items():
        with naming(name):
            try:
                for request in remote.pending():
                    remote.service.require_access(request)
            except (CredentialsError, MissingExtraError) as error:
                missing.setdefault(str(error), []).append(name)
    return [f"{text} (for {listing(names)})" for text, names in missing.items()]
