"""The tables of the indicators."""

from collections.abc import Callable

from geofish.core.grid import format_lat, format_lon
from geofish.report.projections.findings import signed_percent, with_interval
from geofish.report.study import Study, amount, format_number, percent
from geofish.report.tables import Table

_Row = tuple[str, str, Callable[[float], str]]


def _km(value: float) -> str:
    return f"{round(value):+,}".replace("-", "−")


def _thousands(km2: float) -> str:
    return format_number(km2 / 1000) if km2 else "0"


def _of_the_map() -> list[_Row]:
    def lat(value: float) -> str:
        return format_lat(round(value, 1))

    return [
        ("mean", "Mean", format_number),
        ("change_percent", "Change in the mean", signed_percent),
        ("suitable_km2", "Suitable area (1,000 km²)", _thousands),
        ("gain_km2", "Gained (1,000 km²)", _thousands),
        ("loss_km2", "Lost (1,000 km²)", _thousands),
        ("centre_lat", "Centre of gravity, latitude", lat),
        ("centre_lon", "Centre of gravity, longitude", lambda value: format_lon(round(value, 1))),
        ("shift_north_km", "Its shift north (km)", _km),
        ("shift_east_km", "Its shift east (km)", _km),
        ("north_edge", "Northern edge", lat),
        ("south_edge", "Southern edge", lat),
        ("novel_share", "Novel area", percent),
    ]


def indicator_table(study: Study) -> Table | None:
    projection, names = study.projection, study.maps["scenario"].values.tolist()
    if not projection.indicators:
        return None
    rows = [
        [label, *(_cell(study, name, key, words) for name in names)]
        for key, label, words in _of_the_map()
    ]
    caption = (
        f"The whole map, over the period{_intervals(study)}. A cell is suitable from "
        f"{amount(projection.threshold, study.unit)} up. Each edge has 5% of the total beyond it"
    )
    return Table(caption, ["", *names], [row for row in rows if any(row[1:])])


def zone_table(study: Study) -> Table | None:
    projection = study.projection
    if not projection.indicators or not projection.zone_names:
        return None
    columns: list[_Row] = [
        ("mean", "Mean", format_number),
        ("change_percent", "Change", signed_percent),
        ("share", "Share of the total", lambda share: f"{100 * share:#.3g}%"),
        ("suitable_km2", "Suitable (1,000 km²)", _thousands),
        ("novel_share", "Novel", percent),
    ]
    rows = [
        [f"{zone}, {name}", *(_cell(study, name, key, words, zone) for key, _, words in columns)]
        for zone in projection.zone_names
        for name in study.maps["scenario"].values
    ]
    return Table(
        f"Each zone, over the period{_intervals(study)}", ["", *(c[1] for c in columns)], rows
    )


def _intervals(study: Study) -> str:
    return ", with 95% intervals" * bool(study.projection.replicates)


def _cell(
    study: Study, scenario: str, key: str, words: Callable[[float], str], zone: str = "all"
) -> str:
    own = study.projection.overall(scenario, key, zone)
    is_a_change = key.startswith(("change", "shift", "gain", "loss"))
    if own.value != own.value or (is_a_change and scenario == study.reference):
        return ""
    return with_interval(own, words).replace(" (", "\n(")
