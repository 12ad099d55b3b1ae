"""The stage that applies the selected model: scenarios, their trust and indicators, the outlook."""

from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr

import geofish
from geofish.core import progress
from geofish.core.errors import RecipeError, listing
from geofish.core.hashes import code_digest, digest
from geofish.core.writing import remove_folder
from geofish.cube.building import CubePlan
from geofish.cube.store import content_key, open_store
from geofish.maps.ensembles import ensemble_change
from geofish.maps.export import store_maps, write_maps
from geofish.maps.indicators import Counted, with_sea_share
from geofish.maps.outlook import outlook
from geofish.maps.periods import composites
from geofish.maps.projection import BASELINE_SCENARIO, felt_effects, projected, variables_of
from geofish.maps.uncertainty import spread_of, with_intervals
from geofish.model.comparison import Comparison
from geofish.model.fitted import Model
from geofish.records.exporting import write_table
from geofish.report.projections.results import Projection
from geofish.report.study import top_class
from geofish.scenarios.perturbing import Scenario, scenario_of
from geofish.study import refits
from geofish.study.observations import fished_cells
from geofish.study.outputs import STORES, OutputFolder
from geofish.study.planning import StudyPlan
from geofish.study.projection_planning import label_of
from geofish.study.projection_sections import IndicatorsSection
from geofish.study.recipe import Recipe
from geofish.validation.conformal import USUAL_LEVEL, fewest_errors

_INDICATORS, _OUTLOOK, _COMPOSITES = "indicators.csv", "outlook.nc", "composites.nc"


def output_names(recipe: Recipe) -> list[str]:
    wanted = {
        _INDICATORS: recipe.indicators or recipe.scenarios,
        _OUTLOOK: recipe.outlook,
        _COMPOSITES: recipe.composites,
    }
    return [name for name, section in wanted.items() if section]


def _with_interval_width(maps: xr.Dataset, model: Model) -> xr.Dataset:
    """For the report alone; it follows from the prediction."""
    if len(model.errors) < fewest_errors(USUAL_LEVEL):
        return maps
    ends = with_intervals(model, maps["prediction"])
    label = f"width of the {USUAL_LEVEL:.0%} prediction interval"
    width = (ends["high"] - ends["low"]).assign_attrs(model.attrs, long_name=label)
    return maps.assign(interval_width=width)


@dataclass
class ProjectionStage:
    """`cube` is as stored, and `area` the shape to map, if any. `built` has the further cubes."""

    plan: StudyPlan
    cube: xr.Dataset
    area: Any
    comparison: Comparison
    fit_key: str
    folder: OutputFolder
    built: dict[Path, xr.Dataset] = field(default_factory=dict)

    def run(self, cube_key: str) -> tuple[xr.Dataset, Projection]:
        """Gives the stored maps, of the highest class if there are several."""
        recipe, model = self.plan.recipe, self.comparison.model
        scenarios, keys = {}, {}
        for name in recipe.scenarios:
            scenarios[name], keys[name] = self._scenario(name)
        cubes = {BASELINE_SCENARIO: self.mapped(self.cube)} | {
            n: s.cube for n, s in scenarios.items()
        }
        maps = projected(
            model, cubes, recipe.reference, fished_cells(self.plan.records), recipe.novelty
        )
        refitted = self.plan, self.comparison, self.plan.ocean(self.cube)
        resampled = digest(self.fit_key, recipe.uncertainty)
        replicates = refits.replicates(*refitted, resampled, self.folder.private / "replicates")
        spread = (
            self._clipped(spread_of(replicates, cubes, recipe.reference)) if replicates else None
        )
        maps = (
            maps
            if spread is None
            else maps.merge(spread.drop_vars("replicates"), combine_attrs="override")
        )
        if recipe.uncertainty and len(model.errors) >= fewest_errors(USUAL_LEVEL):
            maps = maps.assign(with_intervals(model, maps["prediction"]).drop_vars("prediction"))
        if _INDICATORS in output_names(recipe) and not recipe.simulated:
            maps = with_sea_share(maps, self.plan.zones)
        maps = self._stored(self._with_ensembles(maps), digest(resampled, cube_key), keys)
        results = Projection(
            scenarios=scenarios,
            ensembles=recipe.ensembles,
            zones=self.plan.projection.zones,
            indicators=self._indicators(maps, spread),
            replicates=replicates,
            position=refits.position_cost(
                *refitted, self.fit_key, self.folder.private / "position"
            ),
            first_comparison=" with measured features" if recipe.map_features else " with position",
            outlook=self._outlook(),
            composites=self._composites(maps),
            composite_index=(own.index, own.threshold) if (own := recipe.composites) else None,
        )
        for path in set((self.folder.private / "runs").glob("*.zarr")) - set(self.built):
            remove_folder(path)
        return _with_interval_width(maps, model), results

    def mapped(self, cube: xr.Dataset) -> xr.Dataset:
        return self._clipped(self.plan.ocean(cube))

    def _clipped(self, data: xr.Dataset) -> xr.Dataset:
        return data if self.area is None else geofish.clip(data, self.area, crop=False)

    def _build(self, label: str, plan: CubePlan | None = None) -> xr.Dataset:
        path = self.folder.private / "runs" / f"{digest(label)}.zarr"
        self.built[path] = (plan or self.plan.runs[label]).write(path)
        return self.built[path]

    def _scenario(self, name: str) -> tuple[Scenario, Any]:
        """Also gives what its maps depend on."""
        earlier, model = set(self.built), self.comparison.model
        changes = self.plan.projection.changes(name, self._build)
        effects = felt_effects(name, self.cube, changes, self.plan.projection.used)
        if not set(effects) & set(variables_of([model], self.cube)):
            raise RecipeError(
                f"Scenario '{name}' changes {listing(changes)}, but the selected model, "
                f"{model.name}, uses only {listing(model.feature_names)}, so its map would not "
                "change. Give every model that variable, and name it in `screen: {keep: ...}`."
            )
        labels = {
            id(p): f"{name} {v} {n}" for v, own in effects.items() for n, p in enumerate(own.plans)
        }
        scenario = scenario_of(self.cube, changes, effects, lambda p: self._build(labels[id(p)], p))
        contents = [
            content_key(p, list(map(str, own))) for p, own in self.built.items() if p not in earlier
        ]
        given = {variable: own.keys() for variable, own in self.plan.recipe.scenarios[name].items()}
        return scenario._replace(cube=self.mapped(scenario.cube)), (given, contents)

    def _with_ensembles(self, maps: xr.Dataset) -> xr.Dataset:
        if not (ensembles := self.plan.recipe.ensembles):
            return maps
        names = xr.Variable("ensemble", np.array(list(ensembles), object))
        together = xr.concat([ensemble_change(maps, own) for own in ensembles.values()], names)
        return maps.assign(
            {
                f"ensemble_{name}": own.assign_attrs(
                    long_name=own.attrs["long_name"].partition(" among ")[0]
                )
                for name, own in together.items()
            }
        )

    def _stored(self, maps: xr.Dataset, key: str, scenario_keys: dict[str, Any]) -> xr.Dataset:
        recipe, path = self.plan.recipe, self.folder.waiting("maps.zarr")
        common = key, code_digest("scenarios", "maps"), scenario_keys.get(recipe.reference)

        def identity(labels: dict[str, np.ndarray]) -> object:
            members = [name for own in labels.get("ensemble", ()) for name in recipe.ensembles[own]]
            return common, [
                scenario_keys.get(name) for name in (*labels.get("scenario", ()), *members)
            ]

        maps = self._clipped(maps).assign_attrs(title=recipe.title)
        store_maps(
            maps, path, identity, kind=STORES["maps.zarr"], reuse=self.folder.published("maps.zarr")
        )
        return top_class(open_store(path))

    def _indicators(self, maps: xr.Dataset, spread: xr.Dataset | None) -> dict[str, pd.DataFrame]:
        recipe = self.plan.recipe
        if _INDICATORS not in output_names(recipe):
            return {}
        wanted = recipe.indicators or IndicatorsSection()
        counted = Counted(maps, self.plan.projection.zones, wanted.threshold, spread, partial=True)
        (sums,) = progress.compute("Measuring the range", counted.sums)
        groupings = ["period", wanted.by, "year" if "time" in maps.dims else "step"]
        tables = {by: counted.table(sums, by) for by in dict.fromkeys(groupings)}
        written = pd.concat([tables[by] for by in dict.fromkeys(groupings[:2])], ignore_index=True)
        labels = {name: "Int64" for name in ("year", "quarter", "month") if name in written}
        write_table(
            written.astype(labels)[list(tables[wanted.by])], self.folder.files / _INDICATORS
        )
        return tables

    def _outlook(self) -> xr.Dataset | None:
        if not (wanted := self.plan.recipe.outlook):
            return None
        forecasts, hindcasts = (
            {name: self._build(label_of(key, name))[name] for name in wanted.variables}
            for key in ("forecast", "hindcast")
        )
        maps = outlook(self.comparison.model, self.cube, forecasts, hindcasts)
        return top_class(self._written(self._clipped(maps), _OUTLOOK))

    def _composites(self, maps: xr.Dataset) -> xr.DataArray | None:
        if not (wanted := self.plan.recipe.composites):
            return None
        baseline = maps["prediction"].isel(scenario=0, drop=True)
        phases = composites(baseline, self.cube[wanted.index], wanted.threshold, wanted.names)
        return self._written(phases.to_dataset(), _COMPOSITES)["composite"]

    def _written(self, maps: xr.Dataset, name: str) -> xr.Dataset:
        simulated = {"comment": "Made from simulated data."} if self.plan.recipe.simulated else {}
        write_maps(
            maps.assign_attrs(title=self.plan.recipe.title, **simulated), self.folder.files / name
        )
        return xr.load_dataset(self.folder.files / name, engine="netcdf4")
