"""ICCAT's Task 2 catch and effort, for Atlantic tunas."""

import numpy as np
import pandas as pd

from geofish.core.steps import Spans, shift_time
from geofish.records.ledger import drop_rows
from geofish.records.options import TableOptions
from geofish.records.published.strata import Strata, centres_by_quadrant, effort_units
from geofish.tables.cells import Table
from geofish.tables.dates import dates_from_parts
from geofish.tables.numbers import require_readable

_DEGREES = {"1x1": 1.0, "5x5": 5.0, "10x10": 10.0, "20x20": 20.0, "latlon": 0.0}


def is_header(names: set[str]) -> bool:
    return {"yearc", "timeperiodid", "squaretypecode", "quadid", "eff1type", "catchunit"} <= names


def read(table: Table, options: TableOptions) -> pd.DataFrame:
    """A row is in kilograms or in fish; a set that has both repeats its effort on two rows."""
    strata = Strata(table, options)
    gear = strata.column("geargrpcode").astype(str)
    unit = strata.unit(gear.str.upper() == "LL")
    columns = strata.catch_columns(r"((?!lat|lon)[a-z]{3}|otun|osks)()", {"": unit})
    second = {"second": "eff2"} if "eff2type" in strata.cells else {}
    values = strata.amounts(columns, unit, lat="lat", lon="lon", effort="eff1", **second)
    values["catch"] = values["catch"] / (1000 if unit == "tonnes" else 1)
    efforts = effort_units(strata.labels("eff1type"))
    if second:
        other, amount = effort_units(strata.labels("eff2type")), values.pop("second")
        is_better = (other == (options.effort or "hooks").lower()) & (other != efforts)
        values["effort"] = np.where(is_better, amount, values["effort"])
        efforts = np.where(is_better, other, efforts)
    strata.used |= {"eff1type", "eff2type", "catchunit"}
    size = pd.Series(strata.labels("squaretypecode")).map(_DEGREES).to_numpy(np.float64)
    codes = strata.numbers(quadrant="quadid", period="timeperiodid")
    values |= centres_by_quadrant(codes["quadrant"], values["lon"], values["lat"], size)

    records = strata.records(
        _spans(strata, codes["period"]),
        {**values, "effort_unit": efforts},
        "fleetcode" if "fleetcode" in strata.cells else "fleetid",
        gear,
    )
    is_other = strata.labels("catchunit") != ("nr" if unit == "fish" else "kg")
    is_twice = is_other & (
        strata.labels("dsettypeid") == "nw" if "dsettypeid" in strata.cells else False
    )
    records = drop_rows(records, is_twice, "that repeat another row's effort, in the other unit")
    records = drop_rows(
        records, is_other[~is_twice], f"with a catch that is not reported in {unit}"
    )
    records = drop_rows(records, records["cell_size"].isna(), "on an area that is not a square")
    return strata.finished(records, columns, unit, None)


def _spans(strata: Strata, period: np.ndarray) -> Spans:
    """1 to 12 are months, 13 to 16 quarters, 17 is the year, and 18 and 19 are its halves."""
    origin, is_known = strata.table.origin, np.isin(period, range(1, 20))
    require_readable(is_known, strata.column("timeperiodid"), origin, "a period from 1 to 19.")
    years = dates_from_parts({"year": strata.column("yearc")}, origin).starts
    years[~is_known] = np.datetime64("NaT", "s")
    index = np.where(is_known, period, 1).astype(int) - 1
    first = np.array([*range(12), 0, 3, 6, 9, 0, 0, 6])[index]
    length = np.array([1] * 12 + [3] * 4 + [12, 6, 6])[index]
    return Spans(shift_time(years, "month", first), shift_time(years, "month", first + length))
