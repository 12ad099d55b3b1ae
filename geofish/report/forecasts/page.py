"""A forecast's `report.html`, and its figures."""

from collections.abc import Callable
from functools import partial
from pathlib import Path

from matplotlib.figure import Figure

from geofish.report.forecasts import data, outlook, skill, tables
from geofish.report.forecasts.explorer import explore_zones
from geofish.report.forecasts.findings import list_findings
from geofish.report.forecasts.methods import method_rows
from geofish.report.forecasts.study import MOST_SECTIONS, MOST_SHOWN, ForecastStudy
from geofish.report.odmap import by_section
from geofish.report.page import write_page

_OF_SECTIONS = {
    "fans": outlook.panel_fans,
    "zones": outlook.zone_maps,
    "traces": skill.traces,
    "radar": skill.radars,
}
_DRAWERS: dict[str, Callable[[ForecastStudy], Figure | None]] = {
    "forecast": outlook.total_fans,
    "regions": outlook.change_maps,
    "skill": skill.errors,
    "residuals": skill.residuals,
    "tuning": skill.tuning,
    "drivers": data.importance,
    "dependence": data.dependence,
    "production": data.annual_production,
    "outliers": data.outlier_counts,
    "correlations": data.correlations,
    "vif": data.inflation_factors,
    **{
        f"{name}_{n + 1}": partial(draw, number=n)
        for name, draw in _OF_SECTIONS.items()
        for n in range(MOST_SECTIONS)
    },
}
REPORT_NAMES = ["report.html", *(f"figures/{name}.png" for name in _DRAWERS)]


def write_forecast_report(study: ForecastStudy, folder: Path) -> list[str]:
    """Write the page and its figures, and give the findings as plain text."""
    return write_page(
        folder,
        "forecast.html.jinja",
        study,
        list_findings(study),
        {name: partial(draw, study) for name, draw in _DRAWERS.items()},
        tables=tables,
        records=study.records,
        step=study.panels.step,
        explorer=explore_zones(study),
        methods=by_section(method_rows(study)),
        most_shown=MOST_SHOWN,
    )
