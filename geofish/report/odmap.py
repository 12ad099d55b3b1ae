"""The outline of the ODMAP protocol, and the rows that any kind of report has in it."""

import platform
from collections.abc import Iterable, Mapping
from typing import Any, NamedTuple

import xarray as xr

import geofish
from geofish.core.steps import timing_of
from geofish.core.units import display_unit
from geofish.report.figures.layout import labelled

OVERVIEW, DATA, MODEL, ASSESSMENT, PREDICTION = SECTIONS = (
    "Overview",
    "Data",
    "Model",
    "Assessment",
    "Prediction",
)
_FOR_AUTHOR = "For the author to supply: "
_KINDS = {"time": "Series", None: "Static"}


class Row(NamedTuple):
    """`text` is plain text. A row without any is left out."""

    section: str
    element: str
    text: str

    @property
    def is_for_author(self) -> bool:
        return self.text.startswith(_FOR_AUTHOR)


def by_section(rows: Iterable[tuple[str, str, str]]) -> dict[str, list[Row]]:
    """In the outline's order, and within a section in the order given."""
    sections: dict[str, list[Row]] = {section: [] for section in SECTIONS}
    for row in map(Row._make, rows):
        sections[row.section] += [row] * bool(row.text)
    return sections


def for_author(what: str) -> str:
    """The text of an element that no run can know."""
    return f"{_FOR_AUTHOR}{what}."


def sentences(*parts: str) -> str:
    return " ".join(filter(None, parts))


def names(items: Iterable[object]) -> str:
    """All of them, once each, since methods may not be cut short."""
    return ", ".join(dict.fromkeys(map(str, items)))


def cited(study: Any, citations: Iterable[str | None]) -> str:
    """Their numbers in the page's list of sources, to follow a word."""
    numbers = [study.citations.index(own) + 1 for own in citations if own in study.citations]
    return f" [{names(numbers)}]" * bool(numbers)


def authorship() -> Row:
    return Row(OVERVIEW, "Authorship", for_author("the authors, a contact and the study's link"))


def taxon(records: Mapping[str, Any]) -> Row:
    text = f"{records['species']}, as named in the records." if records.get("species") else ""
    return Row(OVERVIEW, "Focal taxon", text or for_author("the species or group"))


def software(seed: int, held: str) -> list[Row]:
    return [
        Row(
            OVERVIEW,
            "Software",
            f"geofish {geofish.__version__} on Python {platform.python_version()}, with the seed "
            f"{seed}. provenance.json holds the recipe, the inputs' hashes and the libraries' "
            f"versions; {held}.",
        ),
        Row(OVERVIEW, "Availability", for_author("where the recipe and the data can be had")),
    ]


def predictor_types(variables: Mapping[Any, xr.DataArray]) -> Row:
    kinds: dict[str, list[str]] = {}
    for name, field in variables.items():
        kind = _KINDS.get(timing_of(field), "Climatologies, the same every year")
        kinds.setdefault(kind, []).append(name)
    text = sentences(*(f"{kind}: {names(own)}." for kind, own in kinds.items()))
    return Row(OVERVIEW, "Predictors", text or "None from the ocean.")


def record_rows(study: Any, records: Mapping[str, Any]) -> list[Row]:
    """From the records' ledger."""
    publisher = f", published by {records['publisher']}" if records.get("publisher") else ""
    citations = cited(study, records.get("citations", ()))
    dropped = [f"{count:,} {reason}" for reason, count in records.get("dropped", {}).items()]
    return [
        Row(
            DATA,
            "Source of the records",
            sentences(
                f"{study.records_file}{publisher}{citations}.",
                "They are simulated." * study.is_simulated,
            ),
        ),
        Row(
            DATA,
            "Sampling design",
            for_author(
                "how the records were collected, and their known errors and biases"
                + "; also their citation" * (not citations and not study.is_simulated)
            ),
        ),
        Row(
            DATA,
            "Cleaning",
            sentences(
                f"{records['rows_read']:,} rows were read.",
                f"Left out: {'; '.join(dropped)}." if dropped else "None was left out.",
                *records.get("notes", ()),
            ),
        ),
    ]


def variable_rows(study: Any, variables: Mapping[Any, xr.DataArray]) -> list[Row]:
    rows, uncited = [], []
    for name, field in variables.items():
        attrs = field.attrs
        what = labelled(attrs.get("long_name", name), display_unit(attrs.get("units")))
        source = ": ".join(filter(None, map(attrs.get, ("source", "source_title")))).rstrip(".")
        citation = cited(study, [attrs.get("citation")])
        text = sentences(
            f"{what}, from {source}{citation}." if source else f"{what}{citation}.",
            f"Processing: {attrs['processing']}." if attrs.get("processing") else "",
        )
        rows.append(Row(DATA, f"Predictor: {name}", text))
        uncited += [name] * (not citation and not study.is_simulated)
    if uncited:
        wanted = for_author(f"citations for {names(uncited)}, which came without any")
        rows.append(Row(DATA, "Sources of the predictors", wanted))
    return rows


def expert_judgement() -> Row:
    return Row(
        ASSESSMENT,
        "Expert judgement",
        for_author("whether the results are plausible to those who know the fishery"),
    )
