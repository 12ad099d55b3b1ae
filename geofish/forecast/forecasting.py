"""`forecast_panels`: tune and choose on validation, test beside the baselines, and forecast."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from geofish.core.files import PathLike, expanded
from geofish.forecast.design import Design, design_forecasts
from geofish.forecast.drivers import find_drivers
from geofish.forecast.forecaster import Forecaster, describe_series
from geofish.forecast.jobs import Jobs, workers_for
from geofish.forecast.learned import Learned, Making
from geofish.forecast.options import DEFAULT_MODELS
from geofish.forecast.quality import flagged_values
from geofish.forecast.scoring import lead_over_ets, scored
from geofish.forecast.trials import Trials
from geofish.validation.intervals import Gain

# Beside its trials, a learner is fitted about so many times in a panel.
_OTHER_FITS = 5


@dataclass(frozen=True)
class Forecasts:
    """What `forecast_panels` found. The tables are those of a run; see docs/forecasts.md.

    Attributes
    ----------
    forecast : DataFrame
        The steps after the data, with intervals, for each panel and total.
    model : Forecaster
        The selected models, fitted on all the data.
    panels : DataFrame
        Each panel's selected model, whether the ocean adds anything, and notes.
    leads : dict of group to Gain
        The points by which the selected model's one-step MAPE in the test is below ETS's.
    calibration : int
        The fewest scores that any horizon's intervals rest on.
    """

    forecast: pd.DataFrame
    model: Forecaster
    panels: pd.DataFrame
    metrics: pd.DataFrame
    predictions: pd.DataFrame
    drivers: pd.DataFrame
    shap: pd.DataFrame
    screening: pd.DataFrame
    trials: pd.DataFrame
    series: pd.DataFrame
    leads: dict[str, Gain]
    calibration: int
    design: Design

    def score(
        self, model: str, split: str, metric: str, group: str = "all", horizon: int = 1
    ) -> float:
        """NaN if there is none. Horizon 0 is the nowcast."""
        return self._scores.get((model, split, metric, group, horizon), np.nan)

    @cached_property
    def _scores(self) -> dict[tuple, float]:
        keys = ["model", "split", "metric", "group", "horizon"]
        return self.metrics.dropna(subset="horizon").set_index(keys)["value"].to_dict()


def forecast_panels(
    table: pd.DataFrame,
    target: str = "catch",
    by: str | Sequence[str] | None = None,
    features: str | Sequence[str] | None = None,
    models: Sequence[str] | Mapping[str, Any] = DEFAULT_MODELS,
    *,
    cache: PathLike | None = None,
    workers: int | None = None,
    **options: Any,
) -> Forecasts:
    """Forecast monthly or quarterly series, each from what was known at its origin.

    Seasonal naive, ETS and a regression pooled over the panels always run, and may be selected.

    Parameters
    ----------
    table : DataFrame
        A row for each panel and step, as `make_panels` and `match_zones` give.
    by, features : str or sequence of str, optional
        The columns that tell the panels apart, the broadest first; and the ocean's. By default
        those that the table was made with.
    models : sequence or mapping
        Learners' names; or your own, each with its `model`, `settings`, `space` and `trials`.
    cache : path, optional
        A folder that keeps each finished search, so that a rerun or a killed run goes on from it.
    workers : int, optional
        Processes; by default one for each core, unless there is little to do.
    **options
        `validation_start`, `test_start`, `test_end`, `horizon`, `coverage`, `trials`, `window`,
        `refit`, `nowcast`, `screen`, `step` and `seed`. See docs/forecasts.md.
    """
    design = design_forecasts(table, target, by, features, models, **options)
    jobs = Jobs(None if cache is None else expanded(cache))
    return forecasts_of(design, jobs, workers, bool(table.attrs.get("simulated")))


def forecasts_of(design: Design, jobs: Jobs, workers: int | None, is_simulated: bool) -> Forecasts:
    panels = design.panels
    fits = len(panels.series) * sum(own.trials + _OTHER_FITS for own in design.searches.values())
    with workers_for(fits, workers):
        trials = Trials(design, jobs)
        drivers, learned = find_drivers(trials), _fitted_on_all(trials)
    scores = scored(trials)
    model = Forecaster(
        target=panels.target,
        by=list(panels.keys),
        step=panels.step,
        units=panels.units,
        selected=dict(zip(panels.names, trials.choice.selected, strict=True)),
        members={name: trials.members(number) for number, name in enumerate(panels.names)},
        learned=learned,
        pooled=trials.pooled,
        quantiles=scores.quantiles,
        usual_scatter=float(trials.known.usual_scatter[-1]),
        coverage=design.options.coverage,
        last=str(panels.times[-1].astype("datetime64[D]")),
        is_simulated=is_simulated,
    )
    about = panels.keys.assign(
        group=panels.names, selected=trials.choice.selected, members=list(model.members.values())
    ).merge(drivers.ocean)
    return Forecasts(
        forecast=model.of_panels(panels),
        model=model,
        panels=about.assign(
            settings=[_settings(trials, n) for n in range(len(about))],
            note=[_note(trials, n) for n in range(len(about))],
        ),
        metrics=scores.metrics,
        predictions=scores.predictions,
        drivers=drivers.sizes,
        shap=drivers.shap,
        screening=pd.concat(trials.screening, keys=panels.names, names=["group"])
        .reset_index("group")
        .reset_index(drop=True),
        trials=trials.record,
        series=flagged_values(panels, design.splits),
        leads={
            " / ".join(labels) or "all": lead_over_ets(
                scores.predictions, [panels.names[n] for n in members], design.seed
            )
            for labels, members in panels.groups.items()
        },
        calibration=int(scores.counts.min()),
        design=design,
    )


def _fitted_on_all(trials: Trials) -> dict[str, dict[str, Learned]]:
    panels = trials.design.panels
    wanted = [(panel, name) for panel, name in trials.makings if name in trials.members(panel)]
    jobs = [(trials.makings[panel, name], panels.series[panel]) for panel, name in wanted]
    learned: dict[str, dict[str, Learned]] = {name: {} for name in panels.names}
    for (panel, name), fit in zip(
        wanted,
        trials.jobs.run("Fitting on all the data", Making.fit, jobs, is_kept=False),
        strict=True,
    ):
        learned[panels.names[panel]][name] = fit
    return learned


def _settings(trials: Trials, panel: int) -> dict[str, Any]:
    """Those of the best learner."""
    name = trials.best_learner(panel)
    return dict(trials.makings[panel, name].settings) if name else {}


def _note(trials: Trials, panel: int) -> str:
    design = trials.design
    series = design.panels.series[panel]
    notes = [describe_series(design.panels, series)]
    if design.searches and (reason := design.why_unlearnable(series)):
        notes.append(f"Only the baselines ran, as {reason}.")
    notes += [
        f"{name} failed: {why}" for (own, name), why in trials.failures.items() if own == panel
    ]
    used = trials.screening[panel].query("left_out == ''")["variable"]
    if stale := [name for name in used if np.isnan(series.ocean[name][-1])]:
        notes.append(f"The last departure of {', '.join(stale)} is carried on past its data.")
    return " ".join(filter(None, notes))
