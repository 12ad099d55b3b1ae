"""An index's `report.html`: its findings, its table and its figures."""

from dataclasses import dataclass
from functools import partial
from pathlib import Path

import numpy as np

from geofish.abundance.doubts import MEANINGS
from geofish.abundance.standardising import AbundanceIndex
from geofish.core.errors import listing
from geofish.records.confidential import vessel_columns
from geofish.report.findings import Finding
from geofish.report.indices import figures
from geofish.report.page import write_page
from geofish.report.study import format_number, percent
from geofish.report.tables import Table

CITATION = (
    "Influence: Bentley, N., Kendrick, T. H., Starr, P. J. and Breen, P. A., ICES Journal of "
    "Marine Science, doi:10.1093/icesjms/fsr174."
)
_DRAWERS = {"index": figures.index_lines, "steps": figures.steps, "influence": figures.influences}
REPORT_NAMES = ["report.html", *(f"figures/{name}.png" for name in _DRAWERS)]
_YEARS_AT_AN_END = 5


@dataclass(frozen=True)
class IndexStudy:
    title: str
    is_simulated: bool
    result: AbundanceIndex
    records_file: str
    citations: list[str]


def write_index_report(study: IndexStudy, folder: Path) -> list[str]:
    """Write the page and its figures, and give the findings as plain text."""
    result = study.result
    findings = [
        Finding("Trend", _trend(result)),
        Finding("Standardisation", _standardisation(result)),
        Finding("Limits", _limits(result)),
    ]
    return write_page(
        folder,
        "index.html.jinja",
        study,
        findings,
        {name: partial(draw, result) for name, draw in _DRAWERS.items()},
        result=result,
        years=_year_table(result),
        records=result.records,
        fixed=_fixed(result),
    )


def _fixed(result: AbundanceIndex) -> str:
    """A vessel is not named, as the usual one is that with the most catches."""
    vessels = vessel_columns(result.fixed)
    return ", ".join(
        f"{name} {format_number(value) if isinstance(value, float) else value}"
        if name not in vessels
        else f"one {name}"
        for name, value in result.fixed.items()
    )


def _trend(result: AbundanceIndex) -> str:
    table = result.table
    caught = table[table["nominal"] > 0]
    count, last = int(np.clip(len(caught) // 3, 1, _YEARS_AT_AN_END)), table.iloc[-1]
    early, late = caught[:count], caught[-count:]

    def change(column: str) -> str:
        share = late[column].mean() / early[column].mean() - 1
        return f"{percent(abs(share))} {'higher' if share >= 0 else 'lower'}"

    before, after = (
        " to ".join(map(str, dict.fromkeys(own.index[[0, -1]]))) for own in (early, late)
    )
    ends = f"{format_number(last['low'])} to {format_number(last['high'])}"
    interval = f" ({100 * result.coverage:g}% interval: {ends})" * bool(np.isfinite(last["low"]))
    return (
        f"In {after} the index is {change('index')} than in {before}, and nominal CPUE is "
        f"{change('nominal')}. In {last.name} it is {format_number(last['index'])} times its "
        f"mean{interval}."
    )


def _standardisation(result: AbundanceIndex) -> str:
    sizes = result.overall_influence.sort_values(ascending=False)
    factors = result.influence[sizes.index[0]].dropna()
    return (
        "In an average year, the changing mix of each term moves nominal CPUE by: "
        f"{listing(f'{name} {percent(size)}' for name, size in sizes.items())}. That of "
        f"{sizes.index[0]} multiplies it by {factors.min():.2f} in {factors.idxmin()}, and by "
        f"{factors.max():.2f} in {factors.idxmax()}. The index is free of these."
    )


def _limits(result: AbundanceIndex) -> str:
    fished = result.table["area_fished"].dropna()
    sentences = [
        f"In {listing(years)}, {MEANINGS[flag]}." for flag, years in result.flagged.items()
    ]
    if len(sparse := fished[fished < 0.5]):
        sentences.append(
            f"In {len(sparse):,} of the {len(fished):,} years under half of the area was fished "
            f"({percent(sparse.min())} in {sparse.idxmin()}); the rest is taken to have changed as "
            "that part did."
        )
    return " ".join(
        [
            *sentences,
            "A change in gear, targeting or skill that no term records stays in the index, and is "
            "not in its interval.",
        ]
    )


def _year_table(result: AbundanceIndex) -> Table:
    numbers = ("index", "low", "high", "nominal")
    rows = [
        [
            str(year),
            *(format_number(row[name]) for name in numbers),
            f"{row['records']:,}",
            percent(np.nan_to_num(row["area_fished"])) if row["nominal"] else "–",
            row["flags"],
        ]
        for year, row in result.table.iterrows()
    ]
    header = ["Year", "Index", "Low", "High", "Nominal", "Records", "Area fished", "Flags"]
    return Table("The index in each year, as in index.csv", header, rows)
