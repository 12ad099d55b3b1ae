"""`report.html`, and each of its figures as a file."""

import base64
import hashlib
import io
import re
import warnings
from collections.abc import Callable, Iterable, Mapping
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from importlib.resources import files
from pathlib import Path
from typing import Any

import jinja2
import matplotlib.style
from matplotlib.backends.backend_agg import FigureCanvasAgg
from matplotlib.figure import Figure
from PIL import Image

import geofish
from geofish.core import progress
from geofish.core.units import display_unit
from geofish.report import tables
from geofish.report.explorer.maps import explore_maps
from geofish.report.figures import data, drivers, maps, skill, spatial
from geofish.report.figures.layout import STYLE
from geofish.report.findings import Finding, list_findings
from geofish.report.methods import method_rows
from geofish.report.odmap import by_section
from geofish.report.projections import figures as projections
from geofish.report.projections import tables as range_tables
from geofish.report.projections.findings import AGREED_FROM
from geofish.report.study import (
    METRIC_LABELS,
    Study,
    dates_in,
    format_number,
    model_label,
    rows_in,
)
from geofish.report.summary import HATCHED_FROM, Summary, summarise

CITATIONS = [
    "Coastline: GSHHG. Wessel, P. and Smith, W. H. F. (1996), J. Geophys. Res. 101(B4), 8741-8743.",
    "Colour maps: cmocean. Thyng, K. M. et al. (2016), Oceanography 29(3), 9-13.",
]
DOTS_PER_INCH = 300
# Pixels of a figure in the page; the height is the most that WebP allows.
LARGEST_IN_PAGE = (1600, 16383)
SIMULATED = "Simulated data: nothing here describes a real ocean or fishery."
Drawer = Callable[[Study, Summary], Figure | None]


def report_names(
    scenarios: Iterable[str], ensembles: Iterable[str], models: Iterable[str], has_zones: bool
) -> list[str]:
    """Every file that `write_report` may write."""
    return [
        "report.html",
        *(f"figures/{name}.png" for name in _drawers(scenarios, ensembles, "", models, has_zones)),
    ]


def write_report(study: Study, folder: Path) -> list[str]:
    """Write the page and its figures, and give the findings as plain text."""
    summary = summarise(study)
    drawers = _drawers(
        study.scenarios,
        study.projection.ensembles,
        study.comparison.selected,
        study.explained_models,
        study.zones is not None,
    )
    return write_page(
        folder,
        "report.html.jinja",
        study,
        list_findings(study, summary),
        {name: partial(draw, study, summary) for name, draw in drawers.items()},
        explorer=explore_maps(study, summary),
        methods=by_section(method_rows(study, summary)),
        model=study.model,
        drivers=summary.drivers,
        effects=summary.effects,
        tables=tables,
        metrics=METRIC_LABELS,
        range_tables=range_tables,
        agreed_from=f"{AGREED_FROM:.0%}",
        scenarios=_scenario_figures(study.scenarios),
        zones=study.zones is not None and _zones().zone_rows(study),
        zone_notes=study.zones is not None and _zones().zone_notes(study),
        splits={
            split: (len(rows_in(study.comparison, split)), dates_in(study.comparison, split))
            for split in study.comparison.table["split"].unique()
        },
        records=study.comparison.table.attrs,
        hatched_from=f"{HATCHED_FROM:.0%}",
    )


def write_page(
    folder: Path,
    template: str,
    study: Any,
    findings: list[Finding],
    drawers: Mapping[str, Callable[[], Figure | None]],
    explorer: Mapping[str, Any] | None = None,
    **values: Any,
) -> list[str]:
    """Only a page with an `explorer` may run a script, and only that one."""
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
        "zip": zip,
    }
    environment.policies["json.dumps_kwargs"] = {"separators": (",", ":"), "allow_nan": False}
    script, style = (
        (files("geofish.report.explorer") / f"explorer.{kind}").read_text("utf-8")
        for kind in ("js", "css")
    )
    page = environment.get_template(template).render(
        study=study,
        findings=findings,
        images=_draw_all(drawers, folder / "figures", study.is_simulated),
        simulated_label=SIMULATED,
        version=geofish.__version__,
        explorer=explorer,
        explorer_style=style,
        script=script,
        script_hash=base64.b64encode(hashlib.sha256(script.encode()).digest()).decode(),
        **values,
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


def _drawers(
    scenarios: Iterable[str],
    ensembles: Iterable[str],
    selected: str,
    models: Iterable[str],
    has_zones: bool,
) -> dict[str, Drawer]:
    drawers: dict[str, Drawer] = {
        "prediction": maps.mean_maps,
        "seasons": maps.season_maps,
        "grades": maps.grade_maps,
        "models": maps.model_maps,
        "scenarios_by_model": maps.scenario_model_maps,
        "skill": partial(skill.errors, number=0),
        "skill_of_the_maps": partial(skill.errors, number=1),
        "groups": skill.by_group,
        "agreement": skill.agreement,
        "residuals": spatial.residual_maps,
        "errors": spatial.error_maps,
        "independent": spatial.independent_maps,
        "geoshapley": spatial.ranking,
        "geoshapley_curves": spatial.effect_curves,
        "geoshapley_maps": spatial.effect_maps,
        "coefficients": spatial.coefficient_maps,
        "responses": drivers.response_curves,
        "dependence": drivers.dependence,
        "importance": drivers.monthly_importance,
        "water_types": drivers.water_type_maps,
        "observed": data.observed_map,
        "predictors": data.predictor_maps,
        "series": data.predictor_series,
        "correlations": data.correlation_matrix,
        **projections.drawers(ensembles),
    }
    for end, name in {
        "": selected,
        **{f"_{name}": name for name in models if name != selected},
    }.items():
        drawers[f"beeswarm{end}"] = partial(drivers.beeswarms, name=name)
        drawers[f"shap{end}"] = partial(drivers.shap_maps, name=name)
    drawers |= {
        f: partial(maps.scenario_maps, name=n) for f, n in _scenario_figures(scenarios).items()
    }
    return drawers | (
        {"zones": lambda study, _: _zones().zone_map(study.zones, study.grid)} if has_zones else {}
    )


def _draw_all(
    drawers: Mapping[str, Callable[[], Figure | None]], folder: Path, is_simulated: bool
) -> dict[str, str]:
    """Save each figure that applies, and give it back encoded for the page."""
    folder.mkdir(exist_ok=True)
    images = {}
    with (
        progress.track("Drawing figures") as update,
        matplotlib.style.context(["default", STYLE]),
        warnings.catch_warnings(),
        # Pillow encodes one figure while the next is drawn.
        ThreadPoolExecutor(1) as savers,
    ):
        warnings.filterwarnings("ignore", "Glyph .* missing from font")
        for done, (name, draw) in enumerate(drawers.items()):
            update(done, len(drawers))
            figure, path = draw(), folder / f"{name}.png"
            if figure is None:
                continue
            if is_simulated:
                figure.suptitle("Simulated data", x=0.99, ha="right", color="#a33a00", fontsize=8)
            images[name] = savers.submit(_save, _rendered(figure), path)
    return {name: image.result() for name, image in images.items()}


def _rendered(figure: Figure) -> Image.Image:
    figure.set_dpi(DOTS_PER_INCH)
    pixels, size = FigureCanvasAgg(figure).print_to_buffer()
    return Image.frombytes("RGB", size, pixels, "raw", "RGBX")


def _save(image: Image.Image, path: Path) -> str:
    """Write it in full, and give a smaller copy for the page."""
    image.save(path, dpi=(DOTS_PER_INCH, DOTS_PER_INCH), compress_level=3)
    image.thumbnail(LARGEST_IN_PAGE, Image.Resampling.HAMMING)
    image.save(small := io.BytesIO(), "WEBP", quality=85, method=1)
    return base64.b64encode(small.getvalue()).decode()
