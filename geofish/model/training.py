"""One model from rows, with its features and settings as they are given."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from geofish.core.axes import wrap_longitudes
from geofish.core.errors import InputError, listing
from geofish.core.feature import POSITION, Feature
from geofish.core.steps import CYCLES, all_seasons, year_of
from geofish.learners.batching import Batch, settled
from geofish.learners.families import Family
from geofish.learners.registry import learner_named
from geofish.model.amounts import Target, describe_amounts, target_of
from geofish.model.fitted import Model
from geofish.model.options import Method
from geofish.model.rows import OUTCOMES, Rows
from geofish.predictors import Predictor
from geofish.predictors.combined import Grouped, Hurdle
from geofish.predictors.encoding import Encoded, fit_encoding

# A group with fewer rows than this gets the model of all the rows.
FEWEST_IN_A_GROUP = 30
BACKGROUND_ROWS = 64


class Context(NamedTuple):
    """`scheme`, `degrees` and `metric` serve any validation within a fit.

    With a `batch`, a network is left waiting for it to run.
    """

    seed: int
    threads: int
    scheme: str | None = None
    degrees: float | None = None
    metric: str | None = None
    map_degrees: float | None = None
    batch: Batch | None = None


def train(rows: Rows, method: Method, context: Context) -> Model:
    if context.batch:
        return _model(rows, method, context)
    batch = Batch()
    model = _model(rows, method, context._replace(batch=batch))
    batch.run()
    return with_settled(model)


def with_settled(model: Model) -> Model:
    return replace(model, predictor=settled(model.predictor))


def _model(rows: Rows, method: Method, context: Context) -> Model:
    grading = rows.grading()
    observed = rows.observed(grading)
    classes = rows.classes
    if grading:
        classes = (0, 1) if len(grading.names) == 2 else grading.names
    if classes and (absent := set(range(len(classes))) - set(np.unique(observed))):
        labels = grading.names if grading else classes
        raise InputError(
            f"None of these {len(rows):,} training rows has the class "
            f"{listing(labels[number] for number in sorted(absent))} of '{rows.target_name}'. Use "
            "fewer folds, another scheme, or classes that have more records."
        )
    names = [*method.plain_features, *method.place]
    training = _describe(rows, method, context.seed) | describe_amounts(rows, method)
    if method.wants("cells"):
        training["types_from"] = "the records" if rows.ocean is None else "the cube"
    if method.by is None:
        predictor, shape = _fitted(rows, names, observed, method, context)
        training |= shape
    else:
        predictor, training["pooled_groups"] = _by_group(rows, names, observed, method, context)
        names.append(method.by)
    matrix = rows.columns(names)
    # Boosted trees can undershoot; a negative catch rate is never meant.
    is_bounded = isinstance(method.model, str) or rows.target_name in OUTCOMES or method.effort
    # Nobody has been to a background point.
    visited = rows.cell[observed == 1] if rows.attrs["presence_only"] else rows.cell
    return Model(
        name=method.name,
        target=rows.target_name,
        target_unit="1" if classes else rows.attrs["unit"],
        features=tuple(
            _as_trained(rows.feature(n), v) for n, v in zip(names, matrix.T, strict=True)
        ),
        envelope=_envelope(matrix),
        classes=classes,
        predictor=predictor,
        background=_background(rows, names, context.seed),
        grading=grading,
        step=rows.attrs["step"],
        seam=rows.seam,
        floor=0.0 if not classes and is_bounded and observed.min() >= 0 else None,
        cells=rows.cells.iloc[np.flatnonzero(np.bincount(visited))].dropna(),
        training=training,
    )


def periods_of(method: Method) -> Mapping[str, float]:
    if method.cyclic is False:
        return {}
    return {**{cycle: len(all_seasons(cycle)) for cycle in CYCLES}, **(method.cyclic or {})}


def _by_group(
    rows: Rows, names: list[str], observed: np.ndarray, method: Method, context: Context
) -> tuple[Predictor, list[str]]:
    """Also gives the groups that have no model of their own."""
    assert method.by is not None
    feature, values = rows.feature(method.by), rows.columns([method.by])[:, 0]
    labels = dict(enumerate(feature.levels)) or {s: str(s) for s in all_seasons(method.by).tolist()}

    def can_be_fitted(own: np.ndarray) -> bool:
        has_all = not rows.is_classification or len(np.unique(own)) == observed.max() + 1
        has_catch = method.family is None or int(np.count_nonzero(own)) > 1
        return len(own) >= FEWEST_IN_A_GROUP and has_all and has_catch

    groups = [group for group in labels if can_be_fitted(observed[values == group])]
    chosen = [values == group for group in groups]
    members = [_fitted(rows.take(own), names, observed[own], method, context)[0] for own in chosen]
    pooled = [label for group, label in labels.items() if group not in groups]
    seen = names
    if pooled:
        # It is told the group, as a level, so that a poor month or a rich fleet stays so.
        levelled = replace(feature, levels=tuple(map(str, range(max(labels) + 1))))
        features = tuple(levelled if own is feature else own for own in rows.features)
        seen = [*method.plain_features, *[method.by] * (not method.wants("cells")), *method.place]
        everyone = replace(rows, features=features)
        members.append(_fitted(everyone, seen, observed, method, context)[0])
        chosen.append(~np.isin(values, groups))
    matrix, columns = (
        rows.columns([*names, method.by]),
        [[*names, method.by].index(n) for n in seen],
    )
    envelopes = [_envelope(matrix[own]) for own in chosen[: len(groups)]] + [_envelope(matrix)]
    shares = np.mean(chosen, axis=1)
    return Grouped(
        np.array(groups, float), tuple(members), np.array(columns), shares, np.array(envelopes)
    ), pooled


def _envelope(matrix: np.ndarray) -> np.ndarray:
    return np.stack([matrix.min(axis=0), matrix.max(axis=0)], axis=1)


def _fitted(
    rows: Rows, names: list[str], observed: np.ndarray, method: Method, context: Context
) -> tuple[Predictor, dict[str, float]]:
    """Also gives the shape of a family that has one."""
    target = target_of(rows, observed, method)
    if method.family != "hurdle":
        return _learned(rows, names, target, method, context)
    is_caught = observed > 0
    # With both parts weighted by effort, their product is total catch over total effort.
    positive = Target(
        target.values[is_caught],
        None
        if target.weights is None
        else target.weights[is_caught] / target.weights[is_caught].mean(),
        family=Family.named("gamma"),
    )
    amount = _learned(rows.take(is_caught), names, positive, method, context)[0]
    if is_caught.all():
        return amount, {}
    # A learner of numbers alone gives the probability as the mean of 0 and 1.
    can_classify = isinstance(method.model, str) and not method.wants("numbers")
    caught = Target(is_caught.astype(float), target.weights, is_classes=can_classify)
    return Hurdle(_learned(rows, names, caught, method, context)[0], amount), {}


def _learned(
    rows: Rows, names: list[str], target: Target, method: Method, context: Context
) -> tuple[Predictor, dict[str, float]]:
    matrix, cycles = rows.columns(names), periods_of(method)
    categorical = [number for number, name in enumerate(names) if rows.feature(name).levels]
    if not isinstance(method.model, str):
        return _foreign(rows, names, categorical, target, method, context), {}
    learner = learner_named(method.model)
    estimator = learner.estimator(
        target.is_classes,
        method.settings,
        scaling=method.scaling,
        periods={
            n: cycles[name]
            for n, name in enumerate(names)
            if name in cycles and n not in categorical
        },
        categorical=categorical,
        is_planar=method.place not in ([], list(POSITION)),
        random_state=context.seed,
        n_jobs=context.threads,
    )
    years = None if np.isnat(rows.times).any() else year_of(rows.times)
    cells = None
    if rows.ocean is not None and method.wants("cells"):
        cells = rows.ocean[names].to_numpy(np.float64)
    others: dict[str, Any] = {"batch": context.batch} if method.wants("batch") else {}
    others |= {"exposure": target.exposure, "family": target.family} if target.family else {}
    estimator.fit(matrix, target.values, years, cells, weights=target.weights, **others)
    family = getattr(estimator, "family_", None)
    return estimator.predictor_, family.shape if family else {}


def _foreign(
    rows: Rows,
    names: list[str],
    categorical: list[int],
    target: Target,
    method: Method,
    context: Context,
) -> Predictor:
    from sklearn.base import clone

    from geofish.learners.foreign import fit_foreign

    matrix = rows.columns(names)
    encoding = fit_encoding(matrix, method.scaling or "none", periods={}, categorical=categorical)
    columns = [
        f"{names[n]}={rows.feature(names[n]).levels[int(code)]}" if n in categorical else names[n]
        for n, code in zip(encoding.source, encoding.offset, strict=True)
    ]
    inner = fit_foreign(
        clone(method.model).set_params(**method.settings),
        encoding(matrix),
        target.values.astype(int) if target.is_classes else target.values,
        columns,
        context.seed,
        is_alone=context.threads > 1,
        weights=target.weights,
    )
    return inner if encoding.is_identity else Encoded(encoding, inner)


def _as_trained(feature: Feature, values: np.ndarray) -> Feature:
    """Without the levels that only test rows have."""
    return (
        replace(feature, levels=feature.levels[: int(values.max()) + 1])
        if feature.levels
        else feature
    )


def _background(rows: Rows, names: list[str], seed: int) -> np.ndarray:
    """With positions moved to their cells' centres, since a skipper's spots are confidential."""
    chosen = rows.take(
        np.random.default_rng(seed).choice(len(rows), min(len(rows), BACKGROUND_ROWS), False)
    )
    matrix, (lon, lat) = chosen.columns(names), chosen.places.T
    for name, centres in zip(POSITION, (wrap_longitudes(lon, rows.seam), lat), strict=True):
        if name in names and np.isfinite(centres).all():
            matrix[:, names.index(name)] = centres
    return matrix


def _describe(rows: Rows, method: Method, seed: int) -> dict[str, Any]:
    training: dict[str, Any] = {
        "rows": len(rows),
        "seed": int(seed),
        "simulated": rows.attrs["simulated"],
        "without_zeros": rows.attrs["without_zeros"],
        "presence_only": rows.attrs["presence_only"],
        "settings": dict(method.settings),
        "by": method.by,
        "place": method.place,
    }
    if (days := rows.times[~np.isnat(rows.times)].astype("datetime64[D]")).size:
        training |= {"first": str(days.min()), "last": str(days.max())}
    return training
