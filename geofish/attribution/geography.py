"""What a model owes to place: GeoShapley values, local coefficients, and Moran's I."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr

from geofish.attribution.coalitions import by_coalitions, closed_form
from geofish.attribution.explainers import Explainer, floored
from geofish.attribution.explaining import WITH_PLACE, explained, require_count
from geofish.attribution.terms import glm_coefficients
from geofish.core.datasets import as_dataset
from geofish.core.errors import InputError, listing, require_type
from geofish.core.feature import POSITION
from geofish.maps.applying import on_cells, on_rows, table_matrix
from geofish.maps.layers import CELLS_IN_A_BLOCK, feature_layers
from geofish.model.fitted import Model, require_model
from geofish.model.inputs import column_values
from geofish.predictors.combined import Grouped
from geofish.predictors.places import as_points, distinct
from geofish.predictors.varying import LocalRegression, Varying
from geofish.validation.autocorrelation import Autocorrelation, morans_i_of

MOST_COALITIONS = MOST_PERMUTATIONS = 1_000_000


def geoshapley(
    model: Model,
    data: xr.Dataset | pd.DataFrame,
    *,
    background: pd.DataFrame | None = None,
    location: Sequence[str] | None = None,
    coalitions: int = 1024,
    sample: int | None = None,
    seed: int = 0,
) -> xr.DataArray:
    """As `explain`, with the terms `GEO`, each feature's own effect, and each `FEATURE × GEO`.

    Parameters
    ----------
    background : DataFrame, optional
        The rows that stand in for an unknown feature, all of which are used. By default the 64
        that the model keeps.
    location : sequence of str, optional
        The features that together are the place: a spatial learner's own, or `lon` and `lat`.
    coalitions : int
        With more than eight other features, how many coalitions are sampled.
    """
    require_model(model)
    require_count("coalitions", coalitions, MOST_COALITIONS)
    names, by = model.feature_names, model.training.get("by")
    location = (
        [location]
        if isinstance(location, str)
        else list(location or model.training.get("place") or POSITION)
    )
    others = [name for name in names if name not in (*location, by)]
    if not others or not set(location) <= set(names) - {by}:
        raise InputError(
            f"GeoShapley needs the location ({listing(location)}) and another feature, but the "
            f"model has {listing(names)}. Add the location to its features, or name it in "
            "`location`."
        )
    rows = model.background if background is None else table_matrix(model, background)
    if not len(rows := rows[np.isfinite(rows).all(axis=1)]):
        raise InputError("No row of the background has every feature of the model.")
    if isinstance(model.predictor, Grouped):
        explainer = _by_group(model, model.predictor, rows, others, location, coalitions, seed)
    else:
        explainer = _explainer(model, rows, others, location, coalitions, seed)
    if model.floor is not None:
        explainer = explainer._replace(shares=partial(floored, explainer, model.floor))
    terms = ["GEO", *others, *(name + WITH_PLACE for name in others), *filter(None, [by])]
    token, centres = (rows, location, coalitions, seed), partial(_centres, rows, bool(by))
    values = explained(model, explainer, terms, data, sample, seed, token, centres)
    values.name = "geoshapley"
    values.attrs["long_name"] = f"GeoShapley value of each term for the {model.description}"
    values.attrs |= {"by": by} if by else {}
    return values


def has_coefficients(model: Model) -> bool:
    """Whether it has one slope for each feature at each place."""
    predictor = model.predictor
    first = predictor.members[0] if isinstance(predictor, Grouped) else predictor
    return isinstance(first, Varying) and not model.training.get("pooled_groups")


def coefficients(
    model: Model, data: xr.Dataset | pd.DataFrame | None = None
) -> xr.DataArray | pd.DataFrame:
    """The local `intercept` and each feature's slope, of a GWR or a GNNWR, in the features' units.

    A GWR also gives each one's standard error, as `NAME_se`, and `local_r2`. A cube gives lazy maps
    along `term`.

    A GLM's are the same everywhere and need no `data`: a row for each term, on the link's scale.
    """
    require_model(model)
    if model.name == "glm" and data is None:
        return glm_coefficients(model)
    if not has_coefficients(model):
        raise InputError(
            f"This model is {model.name}; expected gwr or gnnwr, with a model for every group, and "
            "without `scaling`, cyclic or categorical features, which have no single slope. "
            "For a glm, leave out `data`."
        )
    if data is None:
        raise InputError(
            f"The coefficients of {model.name} vary with place. Give a table or a cube."
        )
    predictor = model.predictor
    first: Any = predictor.members[0] if isinstance(predictor, Grouped) else predictor
    terms = ["intercept", *model.feature_names[: len(first.middles)]]
    if isinstance(first, LocalRegression):
        terms += [*(f"{term}_se" for term in terms), "local_r2"]
    function = partial(_local_values, predictor)
    if isinstance(data, pd.DataFrame):
        return pd.DataFrame(
            on_rows(function, table_matrix(model, data), len(terms)), data.index, terms
        )
    layers = feature_layers(model, as_dataset(data), most_cells=CELLS_IN_A_BLOCK // len(terms))
    maps = on_cells(function, layers, {"term": np.array(terms, object)}, f"local-{model.token}")
    return maps.rename("coefficient").assign_attrs(long_name=f"local coefficients of {model.name}")


def morans_i(
    table: pd.DataFrame,
    column: str,
    *,
    location: Sequence[str] = POSITION,
    neighbours: int = 8,
    permutations: int = 999,
    seed: int = 0,
) -> Autocorrelation:
    """Whether a column, such as residuals, is alike at neighbouring places.

    Rows at one place count by their mean. Any `location` other than `lon` and `lat` is planar.
    """
    require_type("`table`", table, pd.DataFrame, "a table")
    require_count("neighbours", neighbours, 1000)
    require_count("permutations", permutations, MOST_PERMUTATIONS)
    if isinstance(location, str) or len(location) != 2:
        raise InputError(f"`location` is {location!r}; expected two columns, such as lon and lat.")
    rows = np.column_stack([column_values(table, name) for name in (*location, column)])
    rows, is_planar = rows[np.isfinite(rows).all(axis=1)], set(location) != set(POSITION)
    places, which = distinct(
        rows[:, :2] if is_planar or location[0] == "lon" else rows[:, 1::-1], is_planar
    )
    means = np.bincount(which, rows[:, 2]) / np.bincount(which)
    return morans_i_of(means, as_points(places, is_planar), neighbours, permutations, seed)


def _explainer(
    model: Model,
    background: np.ndarray,
    others: list[str],
    location: list[str],
    coalitions: int,
    seed: int,
) -> Explainer:
    names = model.feature_names
    exact = closed_form(model.predictor, background) if names == [*others, *location] else None
    players, place = ([names.index(name) for name in own] for own in (others, location))
    return exact or by_coalitions(model, background, players, place, coalitions, seed)


def _by_group(model: Model, grouped: Grouped, background: np.ndarray, *arguments: Any) -> Explainer:
    """Each group is held against its own background rows, if it has any."""
    members = []
    for number, group in enumerate(grouped.groups):
        own = replace(
            model,
            predictor=grouped.members[number],
            features=model.features[:-1],
            envelope=model.envelope[:-1],
        )
        members.append(_explainer(own, _of_group(background, group)[:, :-1], *arguments))
    if len(grouped.members) > len(members):
        raise InputError(
            f"The {model.training['by']} {listing(model.training['pooled_groups'])} has no model "
            "of its own, which GeoShapley needs. Fit without `by`, or with larger groups."
        )
    base = grouped.shares @ np.array([member.base for member in members])
    return members[0]._replace(
        shares=partial(grouped.by_member, partial(_group_shares, members, base)), base=base
    )


def _of_group(background: np.ndarray, group: float) -> np.ndarray:
    is_own = background[:, -1] == group
    return background[is_own] if is_own.any() else background


def _centres(background: np.ndarray, is_grouped: bool, matrix: np.ndarray) -> np.ndarray:
    """For each row, the means of the background that it is held against."""
    means = np.tile(background.mean(axis=0, dtype=float), (len(matrix), 1))
    for group in np.unique(matrix[:, -1]) if is_grouped else ():
        means[matrix[:, -1] == group] = _of_group(background, group).mean(axis=0, dtype=float)
    return means


def _group_shares(
    members: list[Explainer], base: np.ndarray, number: int, rows: np.ndarray
) -> np.ndarray:
    """The group's term is how far its own base is from the overall one."""
    shift = np.broadcast_to(members[number].base - base, (len(rows), 1, len(base)))
    return np.concatenate([members[number].shares(rows[:, :-1]), shift], axis=1)


def _local_values(predictor: Any, matrix: np.ndarray) -> np.ndarray:
    if isinstance(predictor, Grouped):
        return predictor.by_member(
            lambda n, rows: _local_values(predictor.members[n], rows[:, :-1]), matrix
        )
    local = (
        predictor.with_diagnostics
        if isinstance(predictor, LocalRegression)
        else predictor.coefficients
    )
    return local(matrix[:, -2:])
