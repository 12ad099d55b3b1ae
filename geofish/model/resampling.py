"""`bootstrap`: a model fitted again to blocks of its records, drawn with replacement."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd
from dask.system import CPU_COUNT

from geofish.core.errors import InputError, require_choice
from geofish.core.feature import POSITION
from geofish.core.parallel import in_parallel
from geofish.core.steps import CYCLES
from geofish.model.fitted import Model
from geofish.model.fitting import fit
from geofish.model.inputs import column_values, level_names
from geofish.model.rows import feature_names
from geofish.records.ledger import quietly
from geofish.validation.intervals import FEWEST_CLUSTERS
from geofish.validation.splits import squares

FEWEST_REPLICATES, MOST_REPLICATES = 5, 1000
# Squares are the largest of these, in degrees, that make so many blocks.
_SIZES, _ENOUGH_BLOCKS = (20, 10, 5, 2, 1, 0.5, 0.2, 0.1, 0.05, 0.02, 0.01), 30
_MOST_DRAWS = 50


def bootstrap(
    table: pd.DataFrame,
    target: str = "cpue",
    features: Sequence[str] | None = None,
    model: Any = "xgboost",
    *,
    replicates: int = 30,
    blocks: str = "squares",
    degrees: float | None = None,
    seed: int = 0,
    **options: Any,
) -> list[Model]:
    """Models as `fit` makes them, each from whole blocks of the table drawn with replacement.

    Neighbouring records err together, so drawing single rows would make the spread too small.

    Parameters
    ----------
    blocks : {"squares", "years"}
    degrees : float, optional
        The squares' size; by default the largest that makes 30 of them.
    **options
        Those of `fit`. Any screening and tuning is done again for each.
    """
    require_replicates(replicates)
    feature_names(table, target, features)
    block, description = blocks_of(table, blocks, degrees)
    members = list(pd.Series(block).groupby(block).indices.values())
    named = options.get("categorical", ())
    named = [*([named] if isinstance(named, str) else named), options.get("by")]
    levels = {name: level_names(table, name) for name in named if name and name not in CYCLES}
    usual = {name: own.value_counts().idxmax() for name, own in levels.items()}

    def replicate(number: int) -> Model:
        generator = np.random.default_rng([seed, number])
        for _ in range(_MOST_DRAWS):
            rows = np.concatenate(
                [members[n] for n in generator.integers(len(members), size=len(members))]
            )
            if all(own[rows].value_counts().all() for own in levels.values()):
                keys: Any = options | {"threads": 1, "seed": int(generator.integers(2**31))}
                own = fit(table.iloc[rows].reset_index(drop=True), target, features, model, **keys)
                own.training["resampled"] = description
                return own.at(**{name: v for name, v in usual.items() if name in own.levels})
        raise InputError(
            f"Some level of {' or '.join(levels)} lies in so few of the {description} that it is "
            "seldom drawn. Pool the rare levels, or use other `blocks`."
        )

    with quietly():
        return in_parallel(replicate, [(n,) for n in range(replicates)], CPU_COUNT, "Bootstrapping")


def require_replicates(count: int) -> None:
    if count not in range(FEWEST_REPLICATES, MOST_REPLICATES + 1):
        raise InputError(
            f"`replicates` is {count!r}; expected {FEWEST_REPLICATES} to {MOST_REPLICATES:,}."
        )


def blocks_of(table: pd.DataFrame, blocks: str, degrees: float | None) -> tuple[np.ndarray, str]:
    """Each row's block, and the blocks in words."""
    require_choice("kind of `blocks`", blocks, ("squares", "years"))
    if degrees is not None and (blocks == "years" or not 0.01 <= degrees <= 90):
        raise InputError(f"`degrees` is {degrees}; expected 0.01 to 90, and only for squares.")
    if blocks == "years":
        block, kind = np.unique(column_values(table, "year"), return_inverse=True)[1], "years"
    else:
        places = np.column_stack([column_values(table, name) for name in POSITION])
        for size in [degrees] if degrees else _SIZES:
            if (block := squares(places, size)).max() + 1 >= _ENOUGH_BLOCKS:
                break
        kind = f"squares of {size:g}°"
    if block.max() + 1 < FEWEST_CLUSTERS:
        raise InputError(
            f"The records lie in {block.max() + 1} {kind}; a bootstrap needs {FEWEST_CLUSTERS}, or "
            "its intervals are too narrow. Use other `blocks`, or fewer `degrees`."
        )
    return block, f"{block.max() + 1} {kind}"
