"""The Philippine study's search beside plain loops, and ETS beside statsmodels."""

import time
from pathlib import Path

import numpy as np
import pandas as pd

import geofish as gf
from benchmarks.harness import DATA, Contest, timed
from geofish.forecast.jobs import Jobs, workers_for
from geofish.forecast.learned import Making
from geofish.forecast.screening import screened
from geofish.forecast.searching import search
from geofish.forecast.smoothing import smoothed
from geofish.study.forecast_planning import design_of, plan_forecast
from geofish.study.loading import load_recipe

RECIPE = {
    "extends": str(Path(__file__).parents[1] / "tests/studies/philippines.yaml"),
    "forecast": {"trials": 50},
}


def simulated(panels, steps=96):
    generator = np.random.default_rng(0)
    logs = generator.normal(0, 0.05, (panels, steps)).cumsum(axis=1) + generator.normal(
        0, 0.15, (panels, steps)
    )
    logs += np.tile(generator.normal(8, 0.3, (panels, 4)), steps // 4)
    index = pd.MultiIndex.from_product(
        [range(panels), pd.date_range("2002", periods=steps, freq="QS")], names=["region", "time"]
    )
    return pd.DataFrame({"catch": np.exp(logs).ravel()}, index).reset_index()


def one_search(is_plain, series, making, own, splits):
    """Its least error and its seconds, once the libraries are loaded."""
    from benchmarks.plain_search import plain_search

    for trials in (1, own.trials):
        start = time.perf_counter()
        if is_plain:
            error = plain_search(series, making, trials, splits)
        else:
            error = min(search(series, making, own.space, trials, splits, 4)["losses"])
    return error, time.perf_counter() - start


def searches(folder, count=8):
    plan = plan_forecast(load_recipe(RECIPE, DATA))
    design = design_of(
        plan.recipe,
        gf.match_zones(plan.table, plan.cube.dataset.compute(), plan.zones),
        plan.design.panels.variables,
    )
    splits, keys, jobs = design.splits, [], []
    for series in design.panels.series[:: len(design.panels.series) // count]:
        kept = screened(
            series.until(splits.validation), design.window, design.options.screen
        ).query("left_out == ''")
        for name, own in design.searches.items():
            making = Making(
                name, own.settings, kept["variable"].tolist(), design.window, design.seed
            )
            keys += [(name, "geofish"), (name, "plain")]
            jobs += [
                (is_plain, series.until(splits.test), making, own, splits)
                for is_plain in (False, True)
            ]
    with workers_for(10**6, None):
        found = pd.DataFrame(Jobs(None).run("", one_search, jobs), pd.MultiIndex.from_tuples(keys))
    means = found.groupby(level=[0, 1], sort=False).mean().unstack()
    means.loc["all"] = pd.concat({0: means[0].mean(), 1: means[1].sum()})
    for name, own in means.iterrows():
        errors, seconds = own[0], own[1]
        job = f"`{name}`: RMSE {errors['geofish']:.3f}, against {errors['plain']:.3f}"
        worse = max(errors["geofish"] / errors["plain"] - 1, 0)
        judged = (3, worse, 0.01) if name == "all" else ()
        yield Contest(job, seconds["geofish"], "plain loops", seconds["plain"], *judged)
    yield smoothing()


def smoothing():
    from statsmodels.tsa.exponential_smoothing.ets import ETSModel

    series = np.log(simulated(20)["catch"].to_numpy()).reshape(20, -1)
    smoothed(series[0], 4, 4)
    own = timed(lambda: [smoothed(values, 4, 4) for values in series])[1]
    models = (ETSModel(values, seasonal="add", seasonal_periods=4) for values in series)
    peer = timed(lambda: [model.fit(disp=False).forecast(4) for model in models])[1]
    return Contest(
        "ETS of 20 series, choosing among four forms", own, "statsmodels, one form", peer
    )
