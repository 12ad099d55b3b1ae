"""The publishers whose tables are known."""

from collections.abc import Callable
from typing import NamedTuple

import pandas as pd

from geofish.records.options import TableOptions
from geofish.records.published import iattc, iccat, iotc, openstat, wcpfc
from geofish.tables.cells import Table, plain_name


class Publisher(NamedTuple):
    """`is_header` gets the columns' plain names."""

    name: str
    is_header: Callable[[set[str]], bool]
    read: Callable[[Table, TableOptions], pd.DataFrame]
    citation: str


PUBLISHERS = (
    Publisher(
        "WCPFC",
        wcpfc.is_header,
        wcpfc.read,
        "Western and Central Pacific Fisheries Commission and the Pacific Community (SPC): "
        "public domain aggregated catch and effort data.",
    ),
    Publisher(
        "IATTC",
        iattc.is_header,
        iattc.read,
        "Inter-American Tropical Tuna Commission: public domain catch and effort data.",
    ),
    Publisher(
        "IOTC", iotc.is_header, iotc.read, "Indian Ocean Tuna Commission: catch and effort data."
    ),
    Publisher(
        "ICCAT",
        iccat.is_header,
        iccat.read,
        "International Commission for the Conservation of Atlantic Tunas: Task 2 catch and effort.",
    ),
    Publisher(
        "OpenSTAT",
        openstat.is_header,
        openstat.read,
        "Philippine Statistics Authority, OpenSTAT: fisheries volume of production.",
    ),
)


def publisher_of(names: list[str]) -> Publisher | None:
    plain = set(map(plain_name, names))
    return next((publisher for publisher in PUBLISHERS if publisher.is_header(plain)), None)
