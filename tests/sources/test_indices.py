import numpy as np
import pytest

import geofish as gf

VALUES = np.round(np.sin(np.arange(14)) * 2, 2)
NAMES = ["Jan", "Feb", "Mar", "Apr", "May", "Jun", "Jul", "Aug", "Sep", "Oct", "Nov", "Dec"]
SEASONS = ["DJF", "JFM", "FMA", "MAM", "AMJ", "MJJ", "JJA", "JAS", "ASO", "SON", "OND", "NDJ"]


def long(header, row):
    return "\n".join(
        [header, *(row(2000 + n // 12, n % 12 + 1, value) for n, value in enumerate(VALUES))]
    )


def wide(missing, cell="{:7.2f}".format):
    years = np.append(VALUES, [missing] * 10).reshape(2, 12)
    return "\n".join(str(2000 + n) + "".join(map(cell, row)) for n, row in enumerate(years))


TABLES = {
    "dates": long("date,oni", lambda y, m, v: f"{y}-{m:02}-15,{v}"),
    "months": long("Time\tONI", lambda y, m, v: f"{y}-{m:02}\t{v}"),
    "a title and commas": long(
        "The index\n\nYEAR;Month;ONI", lambda y, m, v: f"{y};{NAMES[m - 1]};{v}".replace(".", ",")
    )
    + "\n;;\n",
    "CPC": long(
        " SEAS  YR   TOTAL   ONI", lambda y, m, v: f"  {SEASONS[m - 1]} {y}  {26 + v:.2f}  {v:5.2f}"
    ),
    "day first": long("date,oni", lambda y, m, v: f"01/{m:02}/{y},{v}"),
    "month first, and the year again": long("Date,Year,oni", lambda y, m, v: f"{m}/1/{y},{y},{v}"),
    "packed months": long("time,oni", lambda y, m, v: f"{y}{m:02},{v}"),
    "no label for the years": f"     {' '.join(NAMES)}\n{wide(-9.9)}",
    "labels": long(
        "year,month,oni,phase", lambda y, m, v: f"{y},{m},{v},{'warm' if v > 0 else 'cold'}"
    ),
    "PSL": f" 2000 2001\n{wide(-5.5)}\n  -5.5\n ONI from CPC, 1950 on\n",
    "NCEI": f"ERSST PDO Index:\nYear  {'  '.join(NAMES)}\n{wide(99.99)}\n",
    "touching columns": f"Year {' '.join(NAMES)}\n{wide(-99.99, '{:6.2f}'.format)}",
    "a spreadsheet": f"\ufeffyear,{','.join(SEASONS)}\n"
    + wide(np.nan, lambda v: f",{v}".replace("nan", "")),
}


@pytest.mark.parametrize("text", TABLES.values(), ids=TABLES)
def test_every_layout_gives_the_same_series(tmp_path, text):
    (tmp_path / "index.txt").write_text(text, encoding="utf-8")

    result = gf.open_field(tmp_path / "index.txt", "oni")

    np.testing.assert_allclose(result, VALUES, atol=1e-6)
    np.testing.assert_array_equal(
        result["time"], np.arange("2000-01", "2001-03", dtype="datetime64[M]")
    )
    assert result["time"].attrs["step"] == "month"


def test_a_negative_code_is_missing_even_beside_large_values(tmp_path):
    (tmp_path / "soi.csv").write_text("year,soi\n2000,-42.6\n2001,-99.9\n2002,-9.9\n2003,31\n")

    np.testing.assert_allclose(gf.open_field(tmp_path / "soi.csv"), [-42.6, -9.9, 31])


def test_nines_among_values_of_their_size_are_values(tmp_path):
    (tmp_path / "price.csv").write_text("year,price\n2000,80.5\n2001,99.9\n2002,-999\n2003,120\n")

    result = gf.open_field(tmp_path / "price.csv")

    np.testing.assert_allclose(result, [80.5, 99.9, 120])
    assert result["time"].dt.year.values.tolist() == [2000, 2001, 2003]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("year,month,oni\n2000,1,0.5\n2000,1,0.6\n", "2000-01 stands twice"),
        ("year,month,oni\n2000,1,0.5\n2000,2,high\n2000,3,1\n", "Line 3 .* 'high'"),
        ("year,month,a,b\n2000,1,0.5,1\n", "Name one with `variable`"),
        ("YEAR MON  A   B\n2000 1       0.5\n2000 2   1.0 0.6\n", "Line 2 .* fewer values"),
        ("year,season,oni\n2000,1,0.5\n2000,2,0.6\n", "call it month or quarter"),
        ("date,oni\n1/2/2000,0.5\n1/3/2000,0.6\n", "Write the dates as"),
        ("0.5\n0.6\n", "Found no header"),
    ],
)
def test_an_ambiguous_table_is_refused(tmp_path, text, message):
    (tmp_path / "index.csv").write_text(text)

    with pytest.raises(gf.InputError, match=message):
        gf.open_field(tmp_path / "index.csv")
