"""`report.html`, and each of its figures as a file."""

import base64
import re
import warnings
from collections.abc import Callable, Iterable
from functools import partial
from pathlib import Path
from typing import Any

import jinja2
import matplotlib.style
from matplotlib.figure import Figure

import geofish
from geofish.core import progress
from geofish.core.units import display_unit
from geofish.model.comparison import BASELINE, SELECTED
from geofish.report import figures
from geofish.report.findings import describe_dates, describe_scenario, list_findings
from geofish.report.summary import (
    HATCHED_FROM,
    Study,
    Summary,
    format_number,
    model_label,
    summarise,
)

CITATIONS = [
    "Coastline: GSHHG. Wessel, P. and Smith, W. H. F. (1996), J. Geophys. Res. 101(B4), 8741-8743.",
    "Colour maps: cmocean. Thyng, K. M. et al. (2016), Oceanography 29(3), 9-13.",
]
DOTS_PER_INCH = 300
SIMULATED = "Simulated data: nothing here describes a real ocean or fishery."
_METRIC_LABELS = {
    "r2": "R²",
    "rmse": "RMSE",
    "mae": "MAE",
    "bias": "Bias",
    "auc": "AUC",
    "accuracy": "Accuracy",
    "brier": "Brier",
}
_DRAWERS: dict[str, Callable[[Study, Summary], Figure]] = {
    "prediction": figures.mean_maps,
    "seasons": figures.season_maps,
    "skill": figures.skill,
    "responses": figures.response_curves,
    "predictors": figures.predictor_maps,
}


def report_names(scenarios: Iterable[str], has_zones: bool) -> list[str]:
    """Every file that `write_report` may write."""
    return [
        "report.html",
        *(f"figures/{name}.png" for name in (*_DRAWERS, *_scenario_figures(scenarios))),
        *["figures/zones.png"] * has_zones,
    ]


def write_report(study: Study, folder: Path) -> list[str]:
    """Write the page and its figures, and give the findings as plain text."""
    summary = summarise(study)
    findings, attrs = list_findings(study, summary), study.comparison.table.attrs
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader("geofish.report", "."),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters |= {
        "number": format_number,
        "count": "{:,}".format,
        "unit": display_unit,
        "label": model_label,
    }
    page = environment.get_template("report.html.jinja").render(
        study=study,
        model=study.comparison.model,
        findings=findings,
        images=_draw_all(study, summary, folder / "figures"),
        scenarios=[
            (f, name, describe_scenario(study, name))
            for f, name in _scenario_figures(study.scenarios).items()
        ],
        zones=study.zones is not None and _zones().zone_rows(study),
        zone_notes=study.zones is not None and _zones().zone_notes(study),
        scores=_score_table(study),
        splits={
            split: (len(study.rows(split)), describe_dates(study, split))
            for split in ("train", "test")
        },
        folds=int(study.comparison.metrics["fold"].max()),
        records=attrs,
        simulated_label=SIMULATED,
        hatched_from=f"{HATCHED_FROM:.0%}",
        version=geofish.__version__,
    )
    (folder / "report.html").write_text(page, encoding="utf-8")
    return [*[SIMULATED] * study.is_simulated, *(f"{topic}: {text}" for topic, text in findings)]


def _zones() -> Any:
    """Loaded only when needed, as it brings the geometry libraries."""
    from geofish.report import zones

    return zones


def _scenario_figures(scenarios: Iterable[str]) -> dict[str, str]:
    """A file name for each scenario that is safe, and unique even where case is ignored."""
    return {
        f"scenario_{number}_{re.sub('[^A-Za-z0-9]+', '_', name)[:40]}".rstrip("_"): name
        for number, name in enumerate(scenarios, 1)
    }


def _draw_all(study: Study, summary: Summary, folder: Path) -> dict[str, str]:
    """Save each figure, and give it back encoded for the page."""
    drawers = dict(_DRAWERS)
    drawers |= {
        f: partial(figures.scenario_maps, name=n)
        for f, n in _scenario_figures(study.scenarios).items()
    }
    if study.zones is not None:
        drawers["zones"] = _zones().zone_map
    if summary.prediction.shape[1] == 1:
        del drawers["seasons"]
    if not summary.predictors:
        del drawers["predictors"]
    folder.mkdir(exist_ok=True)
    images = {}
    with (
        progress.track("Drawing figures") as update,
        matplotlib.style.context(["default", figures.STYLE]),
        warnings.catch_warnings(),
    ):
        warnings.filterwarnings("ignore", "Glyph .* missing from font")
        for name, draw in drawers.items():
            figure, path = draw(study, summary), folder / f"{name}.png"
            if study.is_simulated:
                figure.suptitle("Simulated data", x=0.99, ha="right", color="#a33a00", fontsize=8)
            figure.savefig(path, dpi=DOTS_PER_INCH, pil_kwargs={"compress_level": 3})
            images[name] = base64.b64encode(path.read_bytes()).decode()
            update(len(images), len(drawers))
    return images


def _score_table(study: Study) -> dict[str, Any]:
    comparison = study.comparison
    metrics = list(dict.fromkeys(comparison.metrics["metric"]))
    labels = {name: model_label(name) for name in comparison.models}
    labels |= {
        SELECTED: f"selected ({model_label(comparison.selected)})",
        BASELINE: "climatology (baseline)",
    }
    rows = {
        label: [
            comparison.score(name, split, m) for split in ("validation", "test") for m in metrics
        ]
        for name, label in labels.items()
    }
    return {"metrics": [_METRIC_LABELS[metric] for metric in metrics], "rows": rows}
