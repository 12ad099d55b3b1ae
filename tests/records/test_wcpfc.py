import csv
import io
import zipfile

import numpy as np
import pandas as pd
import pytest

import geofish as gf
from geofish.tables import cells as tables

TABLE = """YY,MM,LAT5,LON5,HHOOKS,ALB_C,ALB_N,YFT_C,YFT_N
2009,1,10S,175W,20,0.6,40,0,0
2009,1,05S,175E,10.5,0,0,1,30
2009,2,00N,180W,0,0,0,0,0
2009,12,15S,180W,40,2,0,1,30
"""


@pytest.fixture
def table(tmp_path):
    (tmp_path / "longline.csv").write_text(TABLE)
    return tmp_path / "longline.csv"


def test_corners_hundreds_and_withheld_cells(table):
    records = gf.read_records(table, species="alb")

    assert records[["lon", "lat", "cell_size", "catch", "effort", "cpue"]].values.tolist() == [
        [187.5, -7.5, 5, 40, 2000, 20],
        [177.5, -2.5, 5, 0, 1050, 0],
    ]
    assert list(records.loc[0, ["time", "time_end"]]) == list(
        pd.to_datetime(["2009-01", "2009-02"])
    )
    assert records.attrs["units"]["cpue"] == "fish per 1,000 hooks"
    assert list(records.attrs["dropped"].values()) == [1, 1]


def test_tonnes_are_another_unit_of_the_same_effort(table):
    records = gf.read_records(table, species="ALB", unit="tonnes", per=100)

    assert list(records["cpue"]) == pytest.approx([0.03, 0, 0.05])
    assert records.attrs["units"]["cpue"] == "tonnes per 100 hooks"


def test_older_headers_by_quarter_and_one_degree(tmp_path):
    (tmp_path / "old.csv").write_text(
        "yy,qtr,lat_short,lon_short,flag_id,hhooks,alb_n\n2009,2,11S,175W,FJ,20,40\n"
    )

    (record,) = gf.read_records(tmp_path / "old.csv", "ALB").to_dict("records")

    assert (record["lon"], record["lat"], record["cell_size"], record["flag_id"]) == (
        -174.5,
        -10.5,
        1,
        "FJ",
    )
    assert (record["time"].month, record["time_end"].month) == (4, 7)


@pytest.mark.parametrize("species", [None, "ALBACORE"])
def test_the_species_must_be_one_of_the_tables(table, species):
    with pytest.raises(gf.InputError, match="Choose from: ALB, YFT"):
        gf.read_records(table, species)


def test_a_zip_with_two_tables_needs_a_choice(tmp_path):
    with zipfile.ZipFile(tmp_path / "both.zip", "w") as archive:
        for name, text in (("a.csv", TABLE), ("b.CSV", TABLE), ("coverage.csv", "yy,hooks\n1,2")):
            archive.writestr(name, text)

    with pytest.raises(gf.InputError, match=r"a\.csv, b\.CSV\. Name one with `member`"):
        gf.read_records(tmp_path / "both.zip", "ALB")
    assert len(gf.read_records(tmp_path / "both.zip", "ALB", member="b.CSV")) == 2


def test_a_zip_that_is_too_large_or_cut_short_fails(tmp_path, monkeypatch):
    path = tmp_path / "table.zip"
    with zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("a.csv", TABLE * 100)
    monkeypatch.setattr(tables, "MAX_BYTES", 1000)

    with pytest.raises(gf.InputError, match="more than 1,000 bytes"):
        gf.read_records(path, "ALB")
    path.write_bytes(path.read_bytes()[:100])
    with pytest.raises(gf.InputError, match="cut short"):
        gf.read_records(path, "ALB")


def test_the_published_zip_agrees_with_a_plain_reading_and_with_its_cwp_codes(data):
    path = data / "catch/WCPFC_L_PUBLIC_BY_YY_MM.zip"
    with zipfile.ZipFile(path).open("WCPFC_L_PUBLIC_BY_YY_MM.csv") as file:
        rows = list(csv.DictReader(io.TextIOWrapper(file)))

    records = gf.read_records(path, species="YFT")

    assert len(records) == len(rows) - 85_091
    assert records["catch"].sum() == pytest.approx(sum(float(row["YFT_N"]) for row in rows))
    assert records["effort"].sum() == pytest.approx(100 * sum(float(row["HHOOKS"]) for row in rows))
    # A CWP code holds the quadrant, and the corner nearest to 0°, 0°.
    code = records["cwp_grid"].astype(str)
    quadrant, lat, lon = (code.str[part].astype(int) for part in (1, slice(2, 4), slice(6, 9)))
    np.testing.assert_array_equal(
        records["lat"], (lat + 2.5) * np.where(quadrant.isin([2, 3]), -1, 1)
    )
    np.testing.assert_array_equal(
        records["lon"], np.where(quadrant > 2, 360 - (lon + 2.5), lon + 2.5)
    )


@pytest.mark.thorough
def test_the_real_purse_seine_table_adds_up_its_set_types(data):
    path = data / "catch/WCPFC_S_PUBLIC_BY_YY_MM.zip"
    with zipfile.ZipFile(path).open("WCPFC_S_PUBLIC_BY_YY_MM.csv") as file:
        rows = list(csv.DictReader(io.TextIOWrapper(file)))

    def total(row, start):
        return sum(float(value) for name, value in row.items() if name.startswith(start))

    for effort, start in (("days", "DAYS"), ("sets", "SETS")):
        records = gf.read_records(path, "SKJ", effort=effort)
        fished = [row for row in rows if total(row, start) > 1e-6]
        assert records["catch"].sum() == pytest.approx(sum(total(row, "SKJ") for row in fished))
        assert records["effort"].sum() == pytest.approx(sum(total(row, start) for row in fished))
        assert records.attrs["units"]["cpue"] == f"tonnes per {effort[:-1]}"
    assert records["effort"].min() >= 1


def test_the_real_table_by_flag(data):
    records = gf.read_records(data / "catch/samples/wcpfc_by_flag.csv", "YFT")

    assert records[["fleet", "lon", "lat", "catch", "effort"]].values.tolist() == [
        ["JP", 142.5, 2.5, 4796, 195_200],
        ["JP", 147.5, 2.5, 3735, 135_900],
    ]


@pytest.mark.parametrize(
    ("text", "species", "expected"),
    [
        (
            "YY,LAT1,LON1,DAYS,SKJ_C,YFT_C\n2009,10S,160E,4,10,1",
            "SKJ",
            ["pole and line", 160.5, 2.5],
        ),
        (
            "yy,mm,lat5,lon5,days,alb_n,alb_c\n1989,1,40S,160W,4,900,6",
            "ALB",
            ["driftnet", -157.5, 1.5],
        ),
        (
            "yy,lat_short,lon_short,cwp_grid,days,sets_una,skj_c_una\n2009,05S,160E,52040016000,2,1,8",
            "SKJ",
            ["purse seine", 160.5, 4],
        ),
    ],
)
def test_other_gears_are_in_tonnes_a_day(table, text, species, expected):
    table.write_text(text)

    assert gf.read_records(table, species).loc[0, ["gear", "lon", "cpue"]].tolist() == expected


def test_an_option_that_would_be_ignored_is_refused(table):
    with pytest.raises(gf.InputError, match="`position` does not apply"):
        gf.read_records(table, "ALB", position="centre")


def test_days_without_a_set_are_not_called_withheld(table):
    table.write_text(
        "YY,LAT5,LON5,DAYS,SETS_UNA,SKJ_C_UNA\n"
        "2007,05S,160E,4,2,30\n2008,05S,160E,3,0,0\n2009,05S,160E,0,0,0"
    )

    dropped = gf.read_records(table, "SKJ", effort="sets").attrs["dropped"]

    assert {reason.split()[0]: count for reason, count in dropped.items()} == {
        "withheld": 1,
        "without": 1,
    }
