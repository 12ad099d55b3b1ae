"""The tables of a forecast's report."""

import numpy as np

from geofish.forecast.options import ETS, SELECTED
from geofish.report.figures.layout import capital, labelled
from geofish.report.forecasts.study import ForecastStudy, forecast_label
from geofish.report.study import format_number, format_score, percent
from geofish.report.tables import Table

_MOST_STEPS_SHOWN = 4


def outlook_table(study: ForecastStudy) -> Table:
    rows = study.result.forecast.query(f"horizon <= {_MOST_STEPS_SHOWN}")
    texts = (
        rows.assign(
            text=[
                f"{format_number(v)}\n{format_number(low)} to {format_number(high)}".removesuffix(
                    "\n– to –"
                )
                for v, low, high in rows[["forecast", "low", "high"]].to_numpy()
            ]
        )
        .groupby("group")["text"]
        .agg(list)
    )
    notes = rows.groupby("group")["note"].first()
    groups, count = study.panels.all_keys["group"].tolist(), len(study.panels.names)
    return Table(
        f"{labelled('Forecasts', study.unit)}, each above its {study.result.model.coverage:.0%} "
        "interval",
        ["Series", *map(study.when, rows["time"].unique())],
        [
            [f"{group}. {notes[group]}" if notes[group] else group, *texts[group]]
            for group in (*groups[-1:], *groups[count:-1], *groups[: min(count, len(groups) - 1)])
        ],
    )


def model_table(study: ForecastStudy, part: str) -> Table:
    metrics = {
        "r2": "R²",
        "direction": "Direction",
        "composite": "Composite",
        "coverage": "Coverage",
    }
    score = study.result.score
    rows = [
        [
            forecast_label(name),
            *(_mape(score(name, split, "mape", part)) for split in ("validation", "test")),
            format_number(score(name, "test", "rmse", part)),
            *(format_score(score(name, "test", metric, part), metric) for metric in metrics),
        ]
        for name in study.models
    ]
    caption = (
        f"{'All panels' if part == 'all' else capital(part)}: means of the panels' scores, one "
        f"{study.panels.step} ahead. All but the first are of the test"
    )
    return Table(
        caption,
        [
            "Model",
            "MAPE in validation (%)",
            "MAPE (%)",
            labelled("RMSE", study.unit),
            *metrics.values(),
        ],
        rows,
    )


def horizon_table(study: ForecastStudy) -> Table:
    result = study.result
    horizons = sorted(result.metrics["horizon"].dropna().unique())
    rows = [
        [
            forecast_label(name),
            *(_mape(result.score(name, "test", "mape", horizon=h)) for h in horizons),
        ]
        for name in study.models
    ]
    rows.append(
        [
            "coverage of the selected",
            *(
                format_score(result.score(SELECTED, "test", "coverage", horizon=h), "coverage")
                for h in horizons
            ),
        ]
    )
    return Table(
        f"MAPE (%) in the test, by {study.panels.step}s ahead",
        ["Model", *(str(h) if h else "Nowcast" for h in horizons)],
        rows,
    )


def panel_table(study: ForecastStudy) -> Table:
    score, has_notes = study.result.score, study.result.panels["note"].ne("").any()
    rows = [
        [
            row.group,
            forecast_label(row.selected),
            *(_mape(score(name, "test", "mape", row.group)) for name in (SELECTED, ETS)),
            *(
                format_score(score(SELECTED, "test", metric, row.group), metric)
                for metric in ("r2", "composite")
            ),
            *[row.note] * int(has_notes),
        ]
        for row in study.result.panels.itertuples()
    ]
    header = [
        "Panel",
        "Selected",
        "MAPE (%)",
        "ETS's MAPE",
        "R²",
        "Composite",
        *["Note"] * int(has_notes),
    ]
    caption = f"Each panel in the test, one {study.panels.step} ahead"
    return Table(caption, header, rows, number_columns=slice(2, 6))


def ocean_table(study: ForecastStudy) -> Table | None:
    if not study.panels.variables or not study.learners:
        return None
    drivers = study.result.drivers
    leading = (
        drivers[drivers["variable"].isin(study.panels.variables)]
        .groupby("group")["variable"]
        .first()
    )
    rows = [
        [
            row.group,
            forecast_label(row.learner) if isinstance(row.learner, str) else "–",
            leading.get(row.group, "–"),
            row.drivers or "none",
            "–"
            if np.isnan(row.gain_low)
            else "{} ({} to {})".format(*map(_signed, (row.gain, row.gain_low, row.gain_high))),
            row.ocean_adds,
        ]
        for row in study.result.panels.itertuples()
    ]
    caption = (
        "Whether the ocean adds anything. The gain is how far the learner's RMSE of logarithms in "
        "the test is below its own without the ocean, with a 95% interval"
    )
    return Table(
        caption,
        ["Panel", "Best learner", "Largest SHAP of the ocean", "Drivers", "Gain", "Does it add?"],
        rows,
        number_columns=slice(0),
    )


def variable_table(study: ForecastStudy) -> Table:
    series, screening = study.result.series.dropna(subset="value"), study.result.screening
    kept = screening["left_out"].eq("").groupby(screening["variable"]).sum()
    rows = [
        [
            labelled(name, study.unit_of(name)),
            percent(1 - len(own) / (len(study.panels.names) * len(study.panels.times))),
            percent(own["is_outlier"].mean()),
            *(
                percent(np.nan_to_num(own.loc[own["split"] == split, "is_out_of_range"].mean()))
                for split in ("validation", "test")
            ),
            str(kept.get(name, len(study.panels.names))),
        ]
        for name, own in series.groupby("variable", sort=False)
    ]
    header = [
        "Variable",
        "Missing",
        "Outliers",
        "Beyond the training range, in validation",
        "In the test",
        "Panels that keep it",
    ]
    return Table("Each variable, over all the panels", header, rows)


def _mape(value: float) -> str:
    return f"{value:,.1f}" if np.isfinite(value) else "–"


def _signed(share: float) -> str:
    return f"{round(share, 2) + 0:+.0%}".replace("-", "−")
