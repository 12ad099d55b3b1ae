"""`project`: the same model on a changed ocean."""

from collections.abc import Collection, Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr

from geofish.core.datasets import as_dataset
from geofish.core.errors import InputError, listing, require_choice, require_type
from geofish.core.feature import POSITION
from geofish.maps.applying import on_cells
from geofish.maps.layers import Layers, feature_layers
from geofish.maps.novelty import Known, flags_of, novelty_maps
from geofish.maps.prediction import predict_layers
from geofish.model.fitted import Model, require_model
from geofish.records.placing import sum_over_grid
from geofish.scenarios.perturbing import Changes, Effect, effects_of, scenario_of
from geofish.scenarios.sweeps import swept

BASELINE_SCENARIO = "baseline"

Scenarios = Mapping[str, Changes | xr.Dataset]


def project(
    model: Model,
    cube: xr.Dataset,
    scenarios: Scenarios | None = None,
    *,
    reference: str = BASELINE_SCENARIO,
    records: pd.DataFrame | None = None,
    novelty: str | Sequence[str] = (),
    keep_position: bool = False,
) -> xr.Dataset:
    """Lazy maps for the cube as it is and under each scenario, with where not to trust them.

    The result has `prediction`, its `change` from the `reference`, `extrapolated` and the feature
    to `blame` for that, each along `scenario`, whose first is "baseline"; and `fished`, which is 1
    in cells that had records.

    Parameters
    ----------
    scenarios : mapping
        For each name, the changes that `perturb` takes, or a changed cube. A list of amounts makes
        a scenario of each.
    reference : str
        The scenario that the others are held against, such as an ocean model's own control run.
    records : DataFrame, optional
        The records that make a cell fished; by default those that trained the model, of which
        it keeps a point only by its degree square.
    novelty : some of "mess", "exdet" and "aoa"
        Also give these maps of `geofish.novelty` for each scenario.
    keep_position : bool
        Allow scenarios for a model that uses position, which can hide their effect.
    """
    require_model(model)
    if scenarios and not keep_position:
        require_no_position(model)
    cubes = scenario_cubes([model], as_dataset(cube), scenarios)
    return projected(model, cubes, reference, records, novelty)


def projected(
    model: Model,
    cubes: Mapping[str, xr.Dataset],
    reference: str = BASELINE_SCENARIO,
    records: pd.DataFrame | None = None,
    novelty: str | Sequence[str] = (),
) -> xr.Dataset:
    require_choice("reference", reference, cubes)
    known, layers = Known(model), layers_of(model, cubes)
    prediction = along_scenarios([predict_layers(model, own) for own in layers], cubes)
    maps = xr.Dataset({"prediction": prediction, **_marks(known, layers, cubes)})
    if novelty:
        maps.update(along_scenarios([novelty_maps(known, own, novelty) for own in layers], cubes))
    change = maps["prediction"] - maps["prediction"].sel(scenario=reference, drop=True)
    change.attrs = maps["prediction"].attrs | {
        "long_name": f"change in {model.description} from the {reference}",
        "reference": reference,
    }
    del change.attrs["training_mean"]
    maps["change"] = change
    cells = model.cells if records is None else records
    if len(cells) and {"lat", "lon"} <= set(maps.dims):
        fished = (sum_over_grid(cells, np.ones(len(cells)), maps) > 0).astype(np.float32)
        attrs = {"long_name": "1 where there are catch records, 0 where none", "units": "1"}
        maps["fished"] = (("lat", "lon"), fished, attrs)
    if model.training.get("simulated"):
        maps.attrs["comment"] = "Made from simulated data."
    return maps[list(dict.fromkeys(["prediction", "change", *maps]))]


def layers_of(model: Model, cubes: Mapping[str, xr.Dataset], **options: Any) -> list[Layers]:
    """On the one time axis that the cubes need between them."""
    used = variables_of([model], next(iter(cubes.values())))
    kinds = {
        tuple(cube[name].dims for name in used if name in cube): cube for cube in cubes.values()
    }
    return [feature_layers(model, cube, [*kinds.values()], **options) for cube in cubes.values()]


def along_scenarios(maps: list[Any], names: Collection[str]) -> Any:
    labels = xr.Variable("scenario", np.array(list(names), object))
    keys: Any = {"data_vars": "all"} if isinstance(maps[0], xr.Dataset) else {}
    return xr.concat(maps, labels, join="exact", **keys)


def _marks(known: Known, layers: list[Layers], names: Collection[str]) -> dict[str, xr.DataArray]:
    token = f"blame-{known.model.token}"
    codes = along_scenarios([on_cells(known.blame, own, {}, token) for own in layers], names)
    flags, blame = (
        codes.copy(data=codes.data.map_blocks(own, meta=codes.data._meta))
        for own in (_is_extrapolated, _blamed)
    )
    return {
        "extrapolated": flags.assign_attrs(
            long_name="1 where a feature, or their combination, is unlike any in training",
            units="1",
        ),
        "blame": blame.assign_attrs(
            long_name="the feature that makes it extrapolated",
            **flags_of(known.model.feature_names),
        ),
    }


def _is_extrapolated(codes: np.ndarray) -> np.ndarray:
    return np.minimum(codes + 1, 1)


def _blamed(codes: np.ndarray) -> np.ndarray:
    return np.where(codes < 0, np.nan, codes)


def require_no_position(model: Model) -> None:
    if position := [
        name for name in model.feature_names if name in (*POSITION, *model.training["place"])
    ]:
        raise InputError(
            f"The model uses {listing(position)}. Position can stand in for temperature, and so "
            "hide a scenario's effect. Fit a model without it; `compare` shows what skill that "
            "costs. Or set `keep_position=True`."
        )


def variables_of(models: Collection[Model], cube: xr.Dataset) -> list[str]:
    features = (feature for model in models for feature in model.ocean_features)
    return list(dict.fromkeys(f.name if f.name in cube.data_vars else f.variable for f in features))


def scenario_cubes(
    models: Collection[Model], cube: xr.Dataset, scenarios: Scenarios | None
) -> dict[str, xr.Dataset]:
    """The cube itself, and then as each scenario has it."""
    require_type("`scenarios`", scenarios or {}, Mapping, "a mapping of names to changes")
    used, cubes = variables_of(models, cube), {BASELINE_SCENARIO: cube}
    for name, own in swept(scenarios or {}).items():
        if not isinstance(own, xr.Dataset):
            own = scenario_of(cube, own, felt_effects(name, cube, own, used)).cube
        elif name in cubes or all(
            own[v].variable.equals(cube[v].variable, _is_same) for v in used if v in own
        ):
            raise InputError(
                f"The cube of the scenario '{name}' must have a name of its own, and differ from "
                f"the baseline's in some of {listing(used)}."
            )
        cubes[name] = as_dataset(own)
    return cubes


def _is_same(first: Any, second: Any) -> bool:
    """Without reading what is lazy."""
    if hasattr(first, "dask") or hasattr(second, "dask"):
        return getattr(first, "name", 1) == getattr(second, "name", 2)
    return np.array_equal(first, second, equal_nan=True)


def felt_effects(
    name: str, cube: xr.Dataset, changes: Changes, used: Collection[str]
) -> dict[str, Effect]:
    """Refuse a change whose map could only equal the baseline's."""
    if name == BASELINE_SCENARIO:
        raise InputError(f"'{name}' is the unchanged ocean, and always there. Rename the scenario.")
    try:
        effects = effects_of(cube, changes, used)
    except InputError as error:
        raise type(error)(f"Scenario '{name}': {error}") from None
    felt = {cause for effect in effects.values() for cause in effect.causes}
    if unused := [variable for variable in changes if variable not in felt]:
        raise InputError(
            f"Scenario '{name}' changes {listing(unused)}, which the model does not use, and which "
            f"moves nothing that it does, so the map would not change. It uses: {listing(used)}."
        )
    return effects
