"""The selected model fitted again: with position, and to resampled records. Both are kept."""

from pathlib import Path
from typing import Any

import pandas as pd
import xarray as xr

from geofish.core.feature import POSITION
from geofish.model.comparison import Comparison, compare
from geofish.model.files import load_model
from geofish.model.fitted import Model
from geofish.model.independent import INDEPENDENT
from geofish.model.inputs import record_cells
from geofish.model.options import Validation
from geofish.model.resampling import bootstrap
from geofish.records.ledger import quietly
from geofish.report.projections.results import PositionCost
from geofish.report.study import held_predictions, rows_in
from geofish.study.outputs import kept
from geofish.study.planning import StudyPlan
from geofish.validation.intervals import Gain, paired_gain


def replicates(
    plan: StudyPlan, comparison: Comparison, cube: xr.Dataset, key: str, folder: Path
) -> list[Model]:
    if not (wanted := plan.recipe.uncertainty) or not wanted.replicates:
        return []

    def make(results: Path) -> int:
        keys = {
            k: v for k, v in _keys(plan, comparison).items() if k not in Validation.model_fields
        }
        table = rows_in(comparison, "train")
        models = bootstrap(
            table, plan.recipe.target, cube=cube, seed=plan.recipe.seed, **keys, **wanted.keys()
        )
        for number, model in enumerate(models):
            model.at(**comparison.model.levels).save(results / f"{number}.geofish")
        return len(models)

    return [load_model(folder / f"results/{n}.geofish") for n in range(kept(folder, key, make))]


def position_cost(
    plan: StudyPlan, comparison: Comparison, cube: xr.Dataset, key: str, folder: Path
) -> PositionCost | None:
    if not plan.recipe.scenarios or plan.recipe.keep_position or plan.recipe.target in POSITION:
        return None
    metric, own, placed, gain = kept(folder, key, lambda _: _with_position(plan, comparison, cube))
    return PositionCost(metric, own, placed, Gain(*gain))


def _with_position(plan: StudyPlan, comparison: Comparison, cube: xr.Dataset) -> PositionCost:
    keys, split = _keys(plan, comparison), comparison.judged_on
    keys["also"] = []
    keys["features"] = [*keys["features"], *POSITION]
    # With test rows, the folds play no part.
    keys |= {"folds": 2} if split == "test" else {}
    table = comparison.table[comparison.table["split"] != INDEPENDENT]
    models = {"placed": {name: keys.pop(name) for name in ("model", "settings")}}
    with quietly():
        other = compare(
            table, plan.recipe.target, models=models, cube=cube, seed=plan.recipe.seed, **keys
        )
    pairs = (comparison, comparison.selected), (other, "placed")
    own, placed = (held_predictions(each, name, split) for each, name in pairs)
    cells = pd.MultiIndex.from_frame(record_cells(own)).factorize()[0]
    columns = (
        rows[name].to_numpy()
        for rows, name in ((own, "observed"), (placed, "predicted"), (own, "predicted"))
    )
    gain = paired_gain(next(columns), next(columns), next(columns), cells, plan.recipe.seed)
    metric = "auc" if comparison.model.classes else "r2"
    without, with_it = (each.score(name, split, metric) for each, name in pairs)
    return PositionCost(metric, without, with_it, gain)


def _keys(plan: StudyPlan, comparison: Comparison) -> dict[str, Any]:
    """The selected model's, with the features and settings that screening and tuning left it."""
    common, model, name = dict(plan.comparisons[-1]), comparison.model, comparison.selected
    own = common.pop("models")[name]
    keys = common | {"model": name} | own
    features = [n for n in keys["features"] if n in model.feature_names]
    keys |= {
        "features": features,
        "settings": model.training["settings"],
        "screen": None,
        "tune": None,
    }
    keys["categorical"] = [n for n in keys["categorical"] if n in features]
    if keys.get("cyclic"):
        keys["cyclic"] = {n: period for n, period in keys["cyclic"].items() if n in features}
    return keys
