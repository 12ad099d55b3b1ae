import zipfile
from datetime import date

import numpy as np
import openpyxl
import pandas as pd
import pytest

import geofish as gf

HEADER = ["date", "lat", "lon", "hooks", "catch", "vessel"]
ROWS = [
    [date(2009, 1, 15), -19.125, 178.25, 2000, 1.234, "007"],
    [date(2009, 1, 15), -18.125, -179.5, 1500, 0, "Tui"],
]


@pytest.fixture
def clean(tmp_path):
    pd.DataFrame(ROWS, columns=HEADER).to_csv(tmp_path / "log.csv", index=False)
    return gf.read_records(tmp_path / "log.csv")


def workbook(path, **sheets):
    book = openpyxl.Workbook()
    for name, rows in sheets.items():
        sheet = book.create_sheet(name)
        for row in rows:
            sheet.append(row)
    book.save(path)
    return book


def test_a_workbook_with_a_cover_a_title_and_merged_dates(tmp_path, clean):
    rows = [["Logbook"], [], *([None, *row] for row in (HEADER, *ROWS))]
    book = workbook(tmp_path / "log.xlsx", cover=[["Fiji longline"]], sets=rows)
    book["sets"].merge_cells("B4:B5")
    book.save(tmp_path / "log.xlsx")
    with zipfile.ZipFile(tmp_path / "log.zip", "w") as archive:
        archive.write(tmp_path / "log.xlsx", "log.xlsx")

    for name in ("log.xlsx", "log.zip"):
        pd.testing.assert_frame_equal(gf.read_records(tmp_path / name), clean)


def test_numbers_stay_numbers_beside_text_with_decimal_commas(tmp_path):
    workbook(tmp_path / "log.xlsx", sets=[HEADER, [*ROWS[0][:3], "2000,5", 1.234, "Tui"]])

    assert gf.read_records(tmp_path / "log.xlsx")[["catch", "effort"]].values.tolist() == [
        [1.234, 2000.5]
    ]


def test_a_workbook_names_its_sheets_and_its_bad_cells(tmp_path):
    bad = [HEADER, ROWS[0], [*ROWS[1][:4], "many", "Tui"]]
    workbook(tmp_path / "log.xlsx", y2009=[HEADER, *ROWS], y2010=bad)

    with pytest.raises(gf.InputError, match=r"y2009, y2010\. Name one with `sheet`"):
        gf.read_records(tmp_path / "log.xlsx")
    with pytest.raises(gf.InputError, match=r"Line 3 of the sheet 'y2010' .*'many'"):
        gf.read_records(tmp_path / "log.xlsx", sheet="y2010")


def test_a_stray_value_in_the_far_corner_is_refused_before_loading(tmp_path):
    book = workbook(tmp_path / "log.xlsx", sets=[HEADER, *ROWS])
    book["sets"]["XFD1048576"] = 1
    book.save(tmp_path / "log.xlsx")

    with pytest.raises(gf.InputError, match="column XFD and row 1,048,576"):
        gf.read_records(tmp_path / "log.xlsx")


@pytest.mark.parametrize("kind", ["dates", "stamps", "narrow", "indexed"])
def test_parquet_gives_the_same_records(tmp_path, clean, kind):
    table = pd.DataFrame(ROWS, columns=HEADER)
    table = {
        "dates": table,
        "stamps": table.assign(date=pd.to_datetime(table["date"], utc=True), shape=[b"\xff", None]),
        "narrow": table.astype({"catch": "float32", "hooks": "Int16", "vessel": "category"}),
        "indexed": table.set_index("date"),
    }[kind]
    table.to_parquet(tmp_path / "log.parquet")

    pd.testing.assert_frame_equal(gf.read_records(tmp_path / "log.parquet"), clean)


def test_a_period_in_parquet_is_its_month(tmp_path):
    table = pd.DataFrame(
        {"date": pd.period_range("2009-02", periods=1, freq="M"), "lat": 1, "lon": 1}
    )
    table.to_parquet(tmp_path / "log.parquet")

    assert gf.read_records(tmp_path / "log.parquet")["time_end"][0] == pd.Timestamp("2009-03-01")


def test_a_parquet_file_cut_short_fails(tmp_path):
    content = pd.DataFrame(ROWS, columns=HEADER).to_parquet()
    (tmp_path / "log.parquet").write_bytes(content[:-40])

    with pytest.raises(gf.InputError, match="as Parquet"):
        gf.read_records(tmp_path / "log.parquet")


@pytest.mark.parametrize(
    ("name", "options", "pairs"),
    [
        (
            "anchovy_trawls.csv",
            {"columns": {"presence": "anchPA"}},
            {"presence": "anchPA", "lon": "lon"},
        ),
        (
            "pacific_cod_trawls.csv",
            {"columns": {"cpue": "density"}},
            {"cpue": "density", "presence": "present"},
        ),
        ("calcofi_anchovy_eggs.csv.gz", {"columns": {"cpue": "eggs_10m2"}}, {"cpue": "eggs_10m2"}),
    ],
)
def test_real_surveys_keep_their_totals(data, name, options, pairs):
    plain = pd.read_csv(data / "catch" / name)

    records = gf.read_records(data / "catch" / name, **options)

    assert len(records) == plain[next(iter(pairs.values()))].count()
    for own, theirs in pairs.items():
        assert records[own].sum() == pytest.approx(plain[theirs].sum())


def test_real_sightings_of_one_turtle_get_no_zeros(data):
    plain = pd.read_csv(data / "catch/turtle_sightings.csv.gz").query(
        "`common.name` == 'Loggerhead'"
    )

    records = gf.read_records(data / "catch/turtle_sightings.csv.gz", "Caretta caretta")

    np.testing.assert_allclose(records[["lon", "lat"]], plain[["lon", "lat"]])


def test_real_projected_positions_land_on_the_surveys_own_degrees(data):
    options = {"columns": {"lon": "X", "lat": "Y"}, "crs": "+proj=utm +zone=9 +units=km"}

    trawls, grid = (
        gf.read_records(data / f"catch/pacific_cod_{n}.csv", **options) for n in ("trawls", "grid")
    )

    np.testing.assert_allclose(
        trawls[["lon", "lat"]], trawls[["lon_recorded", "lat_recorded"]], atol=1e-4
    )
    assert grid["depth"].sum() == pytest.approx(
        pd.read_csv(data / "catch/pacific_cod_grid.csv")["depth"].sum()
    )
