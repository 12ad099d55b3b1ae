"""Every fit of a comparison, and the held-out predictions that come of them."""

from contextlib import nullcontext
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from dask.system import CPU_COUNT

from geofish.core import progress
from geofish.core.errors import InputError
from geofish.core.parallel import in_parallel
from geofish.learners.batching import Batch
from geofish.model.baselines import baseline, effort_of
from geofish.model.choosing import choose_and_train
from geofish.model.design import BASELINES, SELECTED, Design
from geofish.model.fitted import Model
from geofish.model.independent import INDEPENDENT
from geofish.model.inputs import feature_matrix, require_unit
from geofish.model.methods import with_ocean_for
from geofish.model.rows import Rows
from geofish.model.scoring import Held, joined, predicted_by
from geofish.model.training import Context, with_settled
from geofish.validation.splits import LeftOut

_FINAL = "test"
# A fold's score on its own training rows is of so many at most.
_MOST_REFITTED = 10_000


class _Fit(NamedTuple):
    """Predictions of the rows left out, of those with a cube's values, and of the rows fitted."""

    held: Held
    substituted: Held | None
    fitted: Held | None
    model: Model | None = None


class Trials:
    """Fits by model, split and the folds left out. The final ones predict every row."""

    def __init__(self, design: Design, cube: Any, substitute: pd.DataFrame | None) -> None:
        self.design, self.names = design, list(design.methods)
        self.rows = with_ocean_for(design.rows, design.methods.values(), cube, design.seed)
        self.substitute = None if substitute is None else _substituted(design, substitute)
        self.training, self.effort = np.flatnonzero(design.is_training), effort_of(design)
        jobs: list[tuple] = [(name, _FINAL, ()) for name in (*self.names, *BASELINES)]
        for split, folds in design.schemes.items():
            # Leaving out pairs of folds lets each fold's choice of model be made without that fold.
            jobs += [
                (n, split, out)
                for out in folds.omissions(self._is_nested(split))
                for n in self.names
            ]
            jobs += [(n, split, out) for out in folds.omissions(False) for n in BASELINES]
        self.trained = self._networks(
            [job for job in jobs if job[0] in self.names and design.methods[job[0]].wants("batch")]
        )
        self.fits = dict(
            zip(jobs, in_parallel(self._fit, jobs, CPU_COUNT, "Fitting models"), strict=True)
        )
        self.trained.clear()
        self.models = {name: self.fits[name, _FINAL, ()].model for name in self.names}
        self.selected = self._best(
            "validation", {k: (k,) for k in design.schemes["validation"].scored}
        )

    def splits(self) -> dict[tuple[str, str], Held]:
        """The predictions of each model, the selected one and the baselines, in each split."""
        found = {}
        for name in (*self.names, SELECTED, *BASELINES):
            final = self.fits[self.selected if name == SELECTED else name, _FINAL, ()]
            found[name, "train"] = final.held.take(self.training)
            for split in self.design.schemes:
                fits = self._fold_fits(name, split)
                if fits:
                    found[name, split] = joined(fit.held for fit in fits)
                if split == "validation" and fits and fits[0].substituted:
                    found[name, "validation_cube"] = joined(
                        filter(None, (f.substituted for f in fits))
                    )
            for split in ("test", INDEPENDENT):
                found[name, split] = final.held.take(self.design.split == split)
            if name in BASELINES and len((own := found[name, INDEPENDENT]).rows):
                # The cells of the test have a usual value too, which a user would know.
                known = np.flatnonzero(self.design.split != INDEPENDENT)
                usual = baseline(name, self.rows, self.effort, self.training, own.rows, known)[1]
                found[name, INDEPENDENT] = own._replace(predicted=usual)
            if final.substituted:
                found[name, "test_cube"] = final.substituted.take(self.design.split == "test")
        # A cube may lack a value at a record; the measurements are then scored without it too.
        for name, split in [key for key in found if key[1].endswith("_cube")]:
            held, plain = found[name, split], split.removesuffix("_cube")
            if not (is_known := ~np.isnan(np.atleast_2d(held.predicted.T)[0])).all():
                found[name, split] = held.take(is_known)
                found[name, f"{plain}_shared"] = found[name, plain].take(is_known)
        return {key: held for key, held in found.items() if len(held.rows)}

    def fitted_folds(self) -> dict[tuple[str, str], Held]:
        """The validation folds' models on their own training rows."""
        fits = {n: self._fold_fits(n, "validation") for n in (*self.names, SELECTED, *BASELINES)}
        return {
            (n, "train"): joined(filter(None, (f.fitted for f in own)))
            for n, own in fits.items()
            if own
        }

    def _is_nested(self, split: str) -> bool:
        """Shuffled folds beside others only show how much they flatter each model."""
        has_room = len(self.design.schemes[split].scored) > 2
        return len(self.names) > 1 and has_room and split != "validation_shuffled"

    def _fold_fits(self, name: str, split: str) -> list[_Fit]:
        folds = self.design.schemes[split]
        if name == SELECTED and len(self.names) > 1 and not self._is_nested(split):
            return []
        return [
            self.fits[self._best(split, folds.inner(k)) if name == SELECTED else name, split, (k,)]
            for k in folds.scored
        ]

    def _best(self, split: str, folds: dict[int, LeftOut]) -> str:
        """With nothing to go by, as at the first rolling origin, the first model."""
        if len(self.names) == 1 or not folds:
            return self.names[0]
        judge, metric = self.design.judge, self.design.validation.metric
        first = self.design.schemes[split].scored.start

        def loss(name: str) -> float:
            helds = {k - first + 1: self.fits[name, split, out].held for k, out in folds.items()}
            return judge.loss(
                joined(held.take(held.fold == k) for k, held in helds.items()), metric
            )

        return self.names[judge.best([loss(name) for name in self.names], metric)]

    def _networks(self, jobs: list[tuple]) -> dict[tuple, Model]:
        """All their folds and groups train at once."""
        batch = Batch()
        models = [self._trained(name, split, out, batch) for name, split, out in jobs]
        with progress.track("Training networks") if jobs else nullcontext():
            batch.run()
        return dict(zip(jobs, map(with_settled, models), strict=True))

    def _training_rows(self, split: str, left_out: LeftOut) -> np.ndarray:
        return (
            self.training
            if split == _FINAL
            else self.training[self.design.schemes[split].training(left_out)]
        )

    def _trained(
        self, name: str, split: str, left_out: LeftOut, batch: Batch | None = None
    ) -> Model:
        design = self.design
        folds, validation = (
            design.schemes["validation" if split == _FINAL else split],
            design.validation,
        )
        context = Context(
            design.seed,
            1,
            folds.scheme,
            folds.degrees,
            validation.metric,
            validation.map_degrees,
            batch,
        )
        return choose_and_train(
            self.rows.take(self._training_rows(split, left_out)), design.methods[name], context
        )

    def _fit(self, name: str, split: str, left_out: LeftOut) -> _Fit:
        wanted, fold = np.arange(len(self.rows)), np.zeros(len(self.rows), int)
        if split != _FINAL:
            folds = self.design.schemes[split]
            is_wanted = np.isin(folds.labels, left_out)
            wanted, fold = (
                self.training[is_wanted],
                folds.labels[is_wanted] - folds.scored.start + 1,
            )
        training, model = self._training_rows(split, left_out), None
        if name not in BASELINES:
            model = self.trained.get((name, split, left_out)) or self._trained(
                name, split, left_out
            )

        def held(rows: Rows, numbers: np.ndarray, fold: Any) -> Held:
            if model:
                return predicted_by(model, rows, numbers, fold)
            values = baseline(name, rows, self.effort, training, numbers)
            return Held(numbers, np.broadcast_to(fold, len(numbers)), *values)

        is_one_fold = split == "validation" and len(left_out) == 1
        return _Fit(
            held(self.rows, wanted, fold),
            held(self.substitute, wanted, fold) if model and self.substitute else None,
            held(self.rows, self._some_of(training), fold[0]) if is_one_fold else None,
            model if split == _FINAL else None,
        )

    def _some_of(self, rows: np.ndarray) -> np.ndarray:
        return np.sort(np.random.default_rng(self.design.seed).permutation(rows)[:_MOST_REFITTED])


def _substituted(design: Design, substitute: pd.DataFrame) -> Rows:
    is_own = design.split != INDEPENDENT
    rows, index = design.rows, design.table.index[is_own]
    if not substitute.index.is_unique or not index.isin(substitute.index).all():
        raise InputError("`substitute` must have the table's rows, under the same, unique index.")
    for feature in rows.features:
        require_unit(feature, substitute.attrs.get("units", {}).get(feature.name), "substitute")
    matrix = feature_matrix(substitute.loc[index], rows.features, rows.seam)
    return replace(rows, matrix=np.vstack([matrix, rows.matrix[~is_own]]))
