"""Tables that are dated by months or quarters in one column."""

import pytest

import geofish as gf
from geofish.study.inspection import inspect_file


@pytest.fixture
def landings(tmp_path):
    def write(name, *periods):
        rows = "".join(f"{period},North,{10 + number}\n" for number, period in enumerate(periods))
        (tmp_path / "a.csv").write_text(f"Period:,2010\n{name},region,landings\n{rows}")
        return tmp_path / "a.csv"

    return write


@pytest.mark.parametrize(
    ("name", "first", "second", "end"),
    [
        ("date", "201001", "201010", "2010-11-01"),
        ("YYYYMM", "201001", "201010", "2010-11-01"),
        ("Month", "2010-01", "Oct 2010", "2010-11-01"),
        ("year_month", "2010M01", "2010M10", "2010-11-01"),
        ("month", "2010.1", "2010.10", "2010-11-01"),
        ("period", "2010-Q1", "2010-Q4", "2011-01-01"),
        ("quarter", "Q1 2010", "2010Q4", "2011-01-01"),
    ],
)
def test_a_column_of_months_or_quarters_dates_a_table(landings, name, first, second, end):
    table = gf.read_landings(landings(name, first, second))

    assert list(table["time"].astype(str)) == ["2010-01-01", "2010-10-01"]
    assert table["time_end"].astype(str)[1] == end
    assert list(table) == ["time", "time_end", "catch", "region"]


@pytest.mark.parametrize(
    ("periods", "message"),
    [
        (("200101", "200201", "200301"), "Line 3 .* '%y%m%d' for days"),
        (("200103", "200215"), "Line 4 .* '200215'"),
        (("2010.09", "2010.1", "2010.11"), "Line 4 .* January, October or a quarter"),
        (("2010.1", "2010.2"), "January, October or a quarter"),
        (("1", "2"), "a date or a year"),
    ],
)
def test_months_that_could_be_something_else_are_refused(landings, periods, message):
    with pytest.raises(gf.InputError, match=message):
        gf.read_landings(landings("month", *periods))


@pytest.mark.parametrize("period", ["2001-2010", "2005"])
def test_a_period_beside_a_climatologys_months_stays_a_label(tmp_path, period):
    (tmp_path / "a.csv").write_text(f"period,month,lat,lon,catch\n{period},3,1,1,5\n")

    assert list(gf.read_records(tmp_path / "a.csv")["month"]) == [3]


def test_inspect_describes_landings_and_their_faults(landings):
    lines = inspect_file(str(landings("date", "201001", "201002")))

    assert "  region: North" in lines
    assert "  time: 2010-01-01 to 2010-02-28" in lines
    assert "  catch: 10 to 11, total 21" in lines
    with pytest.raises(gf.InputError, match=r"Line 4 .* '2010-13'"):
        inspect_file(str(landings("date", "2010-01", "2010-13")))
