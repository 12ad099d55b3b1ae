import gzip
import logging

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

import geofish as gf

CLEAN = """date,lat,lon,hooks,catch
2009-01-15,-17.5,178.25,2000,12.5
2009-02-03,-18.125,-179.5,1500,0
"""


@pytest.fixture
def read(tmp_path):
    def read_text(text, **options):
        (tmp_path / "log.csv").write_bytes(text if isinstance(text, bytes) else text.encode())
        return gf.read_records(tmp_path / "log.csv", **options)

    return read_text


def test_a_label_is_one_however_its_accent_is_saved(read):
    records = read("year,lat,lon,catch,fleet\n2009,1,1,5,R\u00e9\n2009,2,2,5,Re\u0301\n")

    assert list(records["fleet"]) == ["R\u00e9"] * 2


def test_a_clean_logbook(read):
    records = read(CLEAN)

    assert records[["lon", "lat", "cell_size", "effort", "cpue"]].values.tolist() == [
        [178.25, -17.5, 0, 2000, 6.25],
        [180.5, -18.125, 0, 1500, 0],
    ]
    assert list(records["time"].astype(str)) == ["2009-01-15", "2009-02-03"]
    assert list(records["time_end"].astype(str)) == ["2009-01-16", "2009-02-04"]


@pytest.mark.parametrize(
    "text",
    [
        "\ufeff" + CLEAN.replace("\n", "\r\n"),
        CLEAN.replace("\n", "\r"),
        CLEAN.replace(",", "\t"),
        CLEAN.replace(",", " , "),
        CLEAN.replace(",", ";").replace(".", ","),
        CLEAN.replace(",", ";").replace(".", ",").replace("2000", "2.000"),
        CLEAN.replace("2000", '"2,000"'),
        CLEAN.replace("2000", "2 000"),
        CLEAN.replace("\n", ",,,\n"),
        CLEAN.replace("\n2009-02", "\n\n,,,,\ndate,lat,lon,hooks,catch\n2009-02"),
        "sep=,\nLongline logbook, 2009\n\n" + CLEAN,
        CLEAN + "Total,-35.625,-1.25,3500,12.5\nSource: observers\n",
        CLEAN.replace("date,lat,lon,hooks,catch", "DATE,Latitude (°),Long,Hooks,Catch"),
        CLEAN.replace("-17.5", "17.5S").replace("178.25", "178.25° E").replace("-179.5", "W179.5"),
        CLEAN.replace("-17.5", "17°30'S")
        .replace("-18.125", "S 18 07.5")
        .replace("178.25", "178:15"),
        CLEAN.replace("-17.5", "1730S")
        .replace("-18.125", "-18° 7\u2032 30\u2033")
        .replace("-179.5", "17930.0W"),
        CLEAN.replace("-17.5", "17-30 s")
        .replace("-18.125", "18d07m30S")
        .replace("178.25", "178º15'0''E"),
        CLEAN.replace(",", ";").replace(".", ",").replace("-18,125", "18°07,5'S"),
        CLEAN.replace("lat,", "Lat (deg),Lat (min),N/S,")
        .replace("-17.5", "17,30,South")
        .replace("-18.125", "18,7.5,S"),
        CLEAN.replace("lon,", "lon_deg,lon_min,")
        .replace("178.25", "178,15")
        .replace("-179.5", "-179,30"),
        CLEAN.replace("date,lat,lon,hooks", "Set date,Set latitude,LON_DD,No. of hooks"),
        CLEAN[26:].translate({n: n + 0xFEE0 for n in range(45, 58)}).join([CLEAN[:26], ""]),
        CLEAN.replace("-179.5", "180.5").replace("-17.5", "−17.5"),
        CLEAN.replace("2009-01-15", "15/01/2009").replace("2009-02-03", "3/2/2009"),
        CLEAN.replace("2009-01-15", "1/15/2009").replace("2009-02-03", "2/3/2009"),
        CLEAN.replace("2009-01-15", "15.01.2009").replace("2009-02-03", "03.02.2009"),
        CLEAN.replace("2009-01-15", "15-Jan-2009").replace("2009-02-03", '"February 3rd, 2009"'),
        CLEAN.replace("2009-01-15", "20090115").replace("2009-02-03", "2009/2/3"),
        CLEAN.replace("-15,", "-15 00:00:00,").replace("-03,", "-03T00:00Z,"),
        CLEAN.replace("date", "Year,Month,Day")
        .replace("2009-01-", "2009,Jan,")
        .replace("2009-02-", "2009.0,2,"),
    ],
)
def test_the_ways_that_people_save_it_give_the_same_records(read, text):
    pd.testing.assert_frame_equal(read(text).drop(columns="N/S", errors="ignore"), read(CLEAN))


@pytest.mark.parametrize(
    ("text", "message", "options"),
    [
        (
            CLEAN.replace("2009-01-15", "02/01/2009").replace("2009-02-03", "03/02/2009"),
            "Line 2 .*`date_format`",
            {"date_format": "%d/%m/%Y"},
        ),
        (
            CLEAN.replace("2009-01-15", "15/01/09").replace("2009-02-03", "03/02/09"),
            "four-digit year",
            {"date_format": "%d/%m/%y"},
        ),
        (
            "date;lat;lon;hooks;catch\n2009-02-03;-17;178;1,500;0\n",
            "Line 2 .*'1,500'.*`decimal`",
            {"decimal": "."},
        ),
        ("date;lat;lon;hooks\n2009-02-03;-17.5;178.5;1.500\n", "`decimal`", {"decimal": ","}),
        (
            "year,set_date,lat,lon,hooks\n2009,2009-02-03,1,1,1500",
            "time: set_date",
            {"columns": {"time": "set_date"}},
        ),
        (CLEAN.replace("lat,lon", "Y,X"), "`columns`", {"columns": {"lat": "y", "lon": "X"}}),
        (CLEAN.replace("catch", "prise é").encode("cp1252"), "`encoding`", {"encoding": "cp1252"}),
        (
            CLEAN.replace("2009-01-15", "39828").replace("2009-02-03", "39847"),
            "'39828'.*'excel'",
            {"date_format": "excel"},
        ),
        (CLEAN.encode("utf-16"), "`encoding`", {"encoding": "utf-16"}),
    ],
)
def test_an_ambiguous_file_names_the_option_that_settles_it(read, text, message, options):
    with pytest.raises(gf.InputError, match=message):
        read(text)

    last = read(text, **options).iloc[-1]

    assert (str(last["time"].date()), last["effort"]) == ("2009-02-03", 1500)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("Title\n\n" + CLEAN.replace("12.5", "12 kg"), "Line 4 .*'12 kg' in the column 'catch'"),
        (CLEAN.replace("-17.5", "17°60'S"), "expected degrees"),
        (CLEAN.replace("-17.5", "-17°30'N"), "expected degrees"),
        (CLEAN.replace("-17.5", "17.5°30'S"), "expected degrees"),
        (CLEAN.replace("-17.5", "17.5E"), "expected degrees"),
        (CLEAN.replace("12.5", "inf"), "'inf'"),
        (CLEAN.replace("02-03", "02-30"), "Line 3 .*'2009-02-30'"),
        (CLEAN.replace("2009-01-15", "39828"), "'39828'"),
        (CLEAN.replace("12.5", "12,5"), "Line 2 .* more values"),
        (CLEAN.replace("12.5", "1,2,3,4,5"), "line 2, saw 9"),
        (CLEAN.replace("hooks", "Latitude"), "lat, Latitude, which could each"),
        (CLEAN.replace("hooks", "catch"), "two columns called 'catch'"),
        (CLEAN.replace("date", "when"), "no column of dates"),
        (CLEAN.splitlines()[0], "no rows"),
        ("", "no header"),
        (b"PK\x03\x04 a workbook", "as a workbook"),
    ],
)
def test_what_cannot_be_read_is_named(read, text, message):
    with pytest.raises(gf.InputError, match=message):
        read(text)


def test_every_row_left_out_is_counted_and_logged(read, caplog):
    rows = ["2009-03-01,,170,1,1", ",1,170,1,1", "2009-03-01,95,170,1,1", "2009-03-01,1,170,0,5"]
    rows += ["TOTAL,1,1,1,1"]
    rows += ["2009-03-01,1,170,NA,5", "2009-03-01,1,170,1,-999", "2009-03-01,1,170,1,"]

    with caplog.at_level(logging.INFO, "geofish"):
        records = read(CLEAN + "\n".join(rows))

    assert len(records) + sum(records.attrs["dropped"].values()) == records.attrs["rows_read"] == 10
    assert records.attrs["dropped"] == {
        "of totals": 1,
        "without a position": 1,
        "without a date": 1,
        "with an impossible position": 1,
        "without effort": 2,
        "with a negative catch": 1,
        "with an empty catch, which is not a zero": 1,
    }
    assert all(reason in caplog.text for reason in records.attrs["dropped"])


def test_a_time_of_day_is_an_instant_in_utc(read):
    records = read(
        CLEAN.replace("2009-01-15", "2009-02-01T03:30:00+12:00").replace("02-03", "02-03 1:05 PM")
    )

    assert list(records["time"].astype(str)) == ["2009-01-31 15:30:00", "2009-02-03 13:05:00"]
    assert records["time"].equals(records["time_end"].rename("time"))


def test_gridded_rows_at_round_positions_must_say_if_they_are_corners(read):
    text = "year,month,lat,lon,catch,effort\n2009,12,-10,175,6,3\n"

    with pytest.raises(gf.InputError, match="`position`"):
        read(text, cell_size=5)
    (record,) = read(text, cell_size=5, position="southwest").to_dict("records")

    assert (record["lat"], record["lon"], record["cpue"]) == (-7.5, 177.5, 2)
    assert str(record["time_end"].date()) == "2010-01-01"


LONG = """date,lat,lon,hooks,Species code,catch,kg
2009-01-01,1,1,1000,YFT,9,300
2009-01-01,1,1,,ALB,4,70
2009-01-02,1,1,500,YFT,3,90
2009-01-02,1,1,500,BET,1,40
2009-01-03,1,1,700,,,
"""


def test_a_set_that_lists_only_other_species_caught_none(read):
    with pytest.raises(gf.InputError, match="several species"):
        read(LONG)

    records = read(LONG, species="alb")

    assert records[["effort", "catch"]].values.tolist() == [[1000, 4], [500, 0], [700, 0]]
    np.testing.assert_array_equal(records["kg"], [70, np.nan, np.nan])
    assert records.attrs["dropped"] == {"of other species": 2}
    assert "2 sets list only other species" in records.attrs["notes"][1]


@pytest.mark.parametrize("others", ["", "2009-01-01,1,1,1000,YFT,9,1\n"])
def test_a_species_listed_twice_for_a_set_counts_its_effort_once(read, others):
    text = "date,lat,lon,hooks,species,catch,set_id\n" + others
    text += (
        "2009-01-01,1,1,1000,ALB,4,1\n2009-01-01,1,1,1000,ALB,2,1\n2009-01-01,1,1,1000,ALB,1,2\n"
    )

    assert read(text, species="ALB")[["effort", "catch"]].values.tolist() == [[1000, 6], [1000, 1]]
    with pytest.raises(gf.InputError, match=r"Line \d .* again .*`set_id`"):
        read(text.replace("set_id", "grade"), species="ALB")


def test_minutes_written_as_decimals_are_noticed(read):
    rows = "".join(f"2009,-{20 + n % 4}.{n:02},-140.{59 - n:02}\n" for n in range(30))

    with pytest.raises(gf.InputError, match="`degrees`"):
        read("year,lat,lon\n" + rows)

    assert read("year,lat,lon\n" + rows, degrees="minutes")["lat"][15] == pytest.approx(-23.25)
    assert read("year,lat,lon\n" + rows, degrees="decimal")["lat"][15] == -23.15


def test_points_on_land_and_repeats_are_kept_and_said(read):
    viti_levu, suva_harbour, nowhere = "-17.8,178", "-18.135,178.42", "0,0"
    rows = "".join(
        f"2009-03-01,{p},1,1\n" for p in (viti_levu, suva_harbour, suva_harbour, nowhere)
    )

    records = read(CLEAN.splitlines()[0] + "\n" + rows)

    assert list(records["on_land"]) == [True, False, False]
    assert records.attrs["dropped"] == {"with an impossible position": 1}
    assert [note[:13] for note in records.attrs["notes"]] == ["1 rows repeat", "1 points lie "]


def test_where_chooses_rows_and_names_what_is_not_there(read):
    text = "year,lat,lon,Flag,catch\n2009,1,1,FJ,1\n2009,1,2,TO,2\n2010,1,3,FJ,3\n"

    assert list(read(text, where={"flag": "fj", "year": [2010, 2009]})["catch"]) == [1, 3]
    with pytest.raises(gf.InputError, match=r"no 'FJI' in the column 'Flag'\. Did you mean 'FJ'"):
        read(text, where={"flag": "FJI"})


def test_too_many_rows_are_refused(read, monkeypatch):
    monkeypatch.setattr("geofish.tables.cells.MAX_ROWS", 2)
    with pytest.raises(gf.InputError, match="3 rows; the limit is 2"):
        read(CLEAN)


def test_a_species_that_selects_nothing_fails(read):
    with pytest.raises(gf.InputError, match="neither a column of species"):
        read(CLEAN, species="ALB")


@pytest.mark.parametrize(
    "text",
    [
        "date,Latitude (S),Longitude (°W)\n2005-03-04,17.5,172.25",
        "date,Latitude (S),lon\n2005-03-04,-17.5,-172.25",
        "date,lat,NS,lon,EW\n2005-03-04,17.5,s,172.25,W",
        "year,time,lat,lon\n2005,2005-03-04,-17.5,-172.25",
        "year,month,day,time,lat,lon\n2005,3,4,0630,-17.5,-172.25",
        "date,time,lat,lon\n2005-03-04,6:30,-17.5,-172.25",
        "time,latitude,longitude\nUTC,degrees_north,degrees_east\n2005-03-04,-17.5,-172.25",
    ],
)
def test_hemispheres_and_dates_are_found_wherever_they_stand(read, text):
    (record,) = read(text).to_dict("records")

    assert (record["lat"], record["lon"], str(record["time_end"].date())) == (
        -17.5,
        -172.25,
        "2005-03-05",
    )


def test_a_species_may_be_a_column(read):
    assert list(read(CLEAN.replace("catch", "Albacore"), species="albacore")["catch"]) == [12.5, 0]


def test_other_columns_are_kept_as_typed(read):
    records = read("month,lat,lon,present,vessel,flag,depth\nMay,1,2,yes,007,NA,30\n")

    assert records.loc[0, ["month", "presence", "vessel", "flag", "depth"]].tolist() == [
        5,
        1,
        "007",
        "NA",
        30,
    ]


def test_records_survive_a_round_trip_through_csv(read, tmp_path):
    records = read(CLEAN)
    (tmp_path / "log.csv.gz").write_bytes(gzip.compress(records.to_csv(index=False).encode()))

    again = gf.read_records(tmp_path / "log.csv.gz", per=1000)

    pd.testing.assert_frame_equal(again[records.columns], records)


@given(
    st.lists(
        st.tuples(st.floats(0, 1e7).map(lambda value: round(value, 2))), min_size=1, max_size=5
    ),
    st.sampled_from([".,", ",.", ". ", ",'"]),
)
def test_numbers_in_any_local_style_keep_their_value(tmp_path_factory, rows, marks):
    path = tmp_path_factory.mktemp("styles") / "log.csv"
    local = [f"{value:,.2f}".translate(str.maketrans(".,", marks)) for (value,) in rows]
    path.write_text("year;lat;lon;catch\n" + "".join(f"2009;1;1;{text}\n" for text in local))

    np.testing.assert_allclose(gf.read_records(path)["catch"], [value for (value,) in rows])


def test_cpue_is_a_ratio_of_sums(read):
    records = read("year,lat,lon,hooks,catch\n2009,1,1,100,2\n2009,1,1,1900,6\n2010,1,1,500,0\n")

    assert list(gf.pooled_cpue(records, "time")) == pytest.approx([4, 0])


@pytest.mark.parametrize(
    "rows",
    [
        ",,,,,ALB,40",
        ",1,-17.75,-150.8,1000,ALB,40",
        "2009-01-15,,-17.75,-150.8,,ALB,40",
        "2009-01-15 14:00,1,-17.75,-150.8,1000,alb ,40",
    ],
)
def test_a_sets_later_rows_may_leave_out_what_its_first_says(read, rows):
    text = "date,set_id,lat,lon,hooks,species,catch\n2009-01-15,1,-17.75,-150.8,1000,YFT,3\n"

    assert read(text + rows, species="ALB")[["effort", "catch"]].values.tolist() == [[1000, 40]]


def test_sets_of_one_day_and_station_are_told_apart_by_their_hour(read):
    text = "date,time,station,lat,lon,effort,species,catch\n"
    for hour, species, catch in (
        (6, "Thunnus  alalunga", 30),
        (12, "YFT", 1),
        (18, "Thunnus alalunga", 10),
    ):
        text += f"2009-01-15,{hour}:00,A,1,1,30,{species},{catch}\n"

    assert list(read(text, species="Thunnus alalunga")["catch"]) == [30, 0, 10]
    with pytest.raises(gf.InputError, match=r"Line 3 .* no species"):
        read(text.replace("YFT", ""), species="Thunnus alalunga")


@pytest.mark.parametrize(
    ("header", "row"),
    [
        ("Lat..S.,Lon..W.", "0.75,150.5"),
        ("LatS,LonW", "0.75,150.5"),
        ("lats,lonw", "0.75,150.5"),
        ("Lat S (deg),Lon (degW)", "0.75,150.5"),
        ("Lat (N/S),Lon (E/W)", "-0.75,-150.5"),
        ("set_lat,set_lat_ns,set_lon,set_lon_ew", "0.75,S,150.5,W"),
        ("lat,lon,S/N,W/E", "0.75,150.5,S,W"),
        ("lat,,lon,", "0.75,S,150.5,W"),
        ("lat,lon,hem,hem.1", "0.75,150.5,S,W"),
        ("lat,lon,vessel,size,wind_dir", "-0.75,-150.5,Tui,S,E"),
        ("lat_dd,lat_mm,lon_dd,lon_mm", "-0,45,-150,30"),
        ("lat,lat_min (S),lon,lon_min (W)", "0,45,150,30"),
        ("lat,lon,lat_min,lat_max", "-0.75,-150.5,-1,0"),
        ("lat,lon", "0045S,15030W"),
    ],
)
def test_hemispheres_and_minutes_are_found_under_any_usual_header(read, header, row):
    records = read(f"year,{header}\n2009,{row}")

    assert records[["lat", "lon"]].values.tolist() == [[-0.75, -150.5]]


def test_the_minutes_are_those_of_the_chosen_degrees(read):
    text = "year,set_lat_deg,set_lat_min,haul_lat_deg,haul_lat_min,lon\n2009,-17,55,-18,6,-150"

    assert read(text, columns={"lat": "haul_lat_deg"})["lat"][0] == pytest.approx(-18.1)


@pytest.mark.parametrize("header", ["Catch (Kg)", "Catch..kg.", "catch_kg"])
def test_a_unit_in_the_header_is_converted_and_never_relabelled(read, header):
    text = f"year,lat,lon,Effort,{header}\n2009,1,1,500,2000"

    records = read(text, unit="t", effort="Hooks")

    assert (records["cpue"][0], records.attrs["units"]["cpue"]) == (4, "tonnes per 1,000 hooks")
    with pytest.raises(gf.UnitsError, match="cannot be converted"):
        read(text.replace("Effort", "Hooks (x1000)"), effort="hooks")


def test_a_column_of_effort_units_is_heeded(read):
    text = "year,lat,lon,catch,effort,Effort Unit\n2009,1,1,4,2000,Hooks\n2009,1,2,4,2,days"

    assert read(text, effort="hooks")["cpue"].tolist() == [2]
    with pytest.raises(gf.UnitsError, match="hooks, days"):
        gf.pooled_cpue(read(text), "time")


def test_a_trip_without_the_species_gives_zeros_beside_other_trips(tmp_path):
    for day, species in enumerate(("ALB", "YFT"), 1):
        text = f"date,lat,lon,hooks,species,catch,source\n2009-01-0{day},1,1,9,{species},5,observer"
        (tmp_path / f"trip{day}.csv").write_text(text)

    both = gf.read_records(tmp_path / "trip*.csv", "ALB")

    assert both["catch"].tolist() == [5, 0]
    assert gf.combine_records([both, both])["source"].tolist() == ["trip1.csv", "trip2.csv"] * 2
    with pytest.raises(gf.InputError, match="ALB, YFT; expected one"):
        gf.read_records(tmp_path / "trip*.csv")
    with pytest.raises(gf.InputError, match="None of the 2"):
        gf.read_records(tmp_path / "trip*.csv", "BET")
