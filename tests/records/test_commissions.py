import csv
import io
import zipfile

import pandas as pd
import pytest

import geofish as gf

WCPFC, IATTC = "catch/WCPFC_L_PUBLIC_BY_YY_MM.zip", "catch/PublicLLTunaBillfish.zip"
IATTC_HEADER = "Year,Month,Flag,LatC5,LonC5,Hooks,YFTn,SWOn,YFTmt,SWOmt\n"
IOTC_HEADER = "Fleet,Gear,Year,MonthStart,MonthEnd,iGrid,Grid,Effort,EffortUnits,"
ICCAT_HEADER = (
    "FleetID,GearGrpCode,YearC,TimePeriodID,SquareTypeCode,QuadID,Lat,Lon,Eff1,Eff1Type,Eff2,"
    "Eff2Type,DSetTypeID,CatchUnit,BFT,ALB\n"
)


@pytest.fixture
def write(tmp_path):
    def write_text(text, name="table.csv"):
        (tmp_path / name).write_text(text)
        return tmp_path / name

    return write_text


def plain_rows(path, member):
    with zipfile.ZipFile(path).open(member) as file:
        return list(csv.DictReader(io.TextIOWrapper(file)))


@pytest.mark.parametrize(
    ("unit", "member", "column"), [(None, "Num", "YFTn"), ("tonnes", "Mt", "YFTmt")]
)
@pytest.mark.thorough(but="tonnes")
def test_real_iattc_catches_are_whole_and_their_effort_counts_once(data, unit, member, column):
    rows = plain_rows(data / IATTC, f"PublicLLTunaBillfish{member}.csv")
    rows = [row for row in rows if float(row["Hooks"]) > 0]

    records = gf.read_records(data / IATTC, "YFT", unit=unit)
    with_zeros = gf.read_records(data / IATTC, "YFT", unit=unit, unreported="zero")

    assert records["catch"].sum() == pytest.approx(sum(float(row[column]) for row in rows))
    assert with_zeros["effort"].sum() == sum(float(row["Hooks"]) for row in rows)
    assert set(records["lon"] % 5) == set(records["lat"] % 5) == {2.5}
    assert "ESP" not in set(records["fleet"])
    assert ("JPN" in set(records["fleet"])) == (unit is None)


def test_spains_hooks_do_not_dilute_yellowfin_cpue(data):
    rows = pd.DataFrame(plain_rows(data / IATTC, "PublicLLTunaBillfishNum.csv"))
    rows = rows.astype({"Hooks": float, "YFTn": float, "LatC5": float})
    rows = rows[(rows["Year"] == "2021") & (rows["LatC5"] < -20)]
    others = rows[rows["Flag"] != "ESP"]

    records = gf.read_records(data / IATTC, "YFT").query("time.dt.year == 2021 and lat < -20")

    cpue = gf.aggregate_records(records.assign(lon=0, lat=0), step=None)["cpue"].item()
    assert cpue == pytest.approx(1000 * others["YFTn"].sum() / others["Hooks"].sum())
    assert cpue > 1.1 * 1000 * rows["YFTn"].sum() / rows["Hooks"].sum()


def test_a_zero_goes_only_on_evidence(write):
    rows = {
        "2010,1,AAA,2.5,-92.5,100000,500,1,0,0": True,
        "2010,2,AAA,2.5,-92.5,1000,0,1,0,0": True,  # the fleet reports the species this year
        "2010,3,AAA,2.5,-92.5,1000,0,1,2,0": False,  # by weight only
        "2010,4,AAA,2.5,-92.5,1000,0,0,0,3": False,  # it counted nothing here
        "2011,1,AAA,42.5,-142.5,90000,0,9,0,0": True,  # far from any yellowfin
        "2009,1,BBB,2.5,-92.5,1000,4,0,0,0": True,
        "2010,1,BBB,2.5,-92.5,50000,0,9,0,0": False,  # others caught 5 in 1,000 hooks here
        "2011,1,BBB,7.5,-92.5,1000,0,9,1,0": False,
        "2011,2,BBB,7.5,-92.5,1000,0,9,0,0": False,  # a year of weights only
        "2011,1,CCC,42.5,-142.5,1000,0,9,0,0": False,  # never any
    }

    records = gf.read_records(write(IATTC_HEADER + "\n".join(rows)), "YFT")

    kept = [
        f"{t.year},{t.month},{fleet}"
        for t, fleet in zip(records["time"], records["fleet"], strict=True)
    ]
    assert kept == [row[:10] for row, is_kept in rows.items() if is_kept]
    assert sum(records.attrs["dropped"].values()) == 6


def test_the_real_samples_equal_their_sums_by_hand(data):
    seine = gf.read_records(data / "catch/samples/iattc_purse_seine.csv", "SKJ")
    assert (seine["catch"].sum(), seine["effort"].sum()) == (pytest.approx(59.7), 71)
    assert seine.loc[1, ["lon", "lat", "cell_size", "cpue"]].tolist() == [
        -110.5,
        18.5,
        1,
        pytest.approx(5.44),
    ]

    for unit, total in (("fish", 709), ("tonnes", 6.02)):
        indian = gf.read_records(data / "catch/samples/iotc_longline.csv", "ALB", unit=unit)
        assert (indian["effort"].sum(), len(indian)) == (132_600, 10)
        assert indian["catch"].sum() == pytest.approx(total)
    assert indian.loc[0, ["lon", "lat", "cell_size"]].tolist() == [142.5, -37.5, 5]

    atlantic = gf.read_records(data / "catch/samples/iccat_t2ce.csv", "BFT")
    assert atlantic["catch"].tolist() == [6725, 657, 3072, 531, 2362, 4665, 279]
    assert atlantic[["lon", "lat", "cell_size"]][:2].values.tolist() == [
        [-5.5, 36.5, 1],
        [17.5, 42.5, 5],
    ]
    counted = gf.read_records(data / "catch/samples/iccat_t2ce.csv", "BFT", unit="fish")
    assert (counted["catch"].sum(), counted["effort"].sum()) == (52_928 + 28_654 + 42_186, 13)


def test_efforts_in_different_units_are_never_pooled(data):
    path = data / "catch/samples/iccat_t2ce.csv"
    mixed = gf.read_records(path, "BFT")

    for pool in (
        lambda: gf.pooled_cpue(mixed, "time"),
        lambda: gf.aggregate_records(mixed, step="year"),
        lambda: gf.fit(mixed, "cpue", ["lat"]),
    ):
        with pytest.raises(gf.UnitsError, match="`effort`"):
            pool()
    assert gf.read_records(path, "BFT", effort="NO.BOATS")["effort"].tolist() == [14, 14, 16]


def test_iccat_quadrants_periods_and_second_efforts(write):
    rows = [
        "1,LL,2000,14,5x5,3,10,20,9,D.FISH,2000,NO.HOOKS,n.,nr,1,4",
        "1,LL,2000,12,1x1,2,0,0,1000,NO.HOOKS,,,n.,nr,1,3",
        "1,LL,2000,1,5x10,1,0,0,1000,NO.HOOKS,,,n.,nr,1,3",
        "2,LL,2000,1,5x5,1,0,0,1000,NO.HOOKS,,,.w,kg,1,3",
        "1,LL,2000,2,5x5,1,0,0,3,D.FISH,,,n.,nr,1,3",
    ]

    records = gf.read_records(write(ICCAT_HEADER + "\n".join(rows)), "ALB")

    assert records[["lon", "lat", "cpue"]].values.tolist() == [[-22.5, -12.5, 2], [0.5, -0.5, 3]]
    assert records[["time", "time_end"]].astype(str).values.tolist() == [
        ["2000-04-01", "2000-07-01"],
        ["2000-12-01", "2001-01-01"],
    ]
    assert list(records.attrs["dropped"].values()) == [1, 1, 1]


def test_iotc_surface_gears_add_up_their_schools(write):
    text = IOTC_HEADER + "CatchUnits,YFT-FS,YFT-LS,YFT-UNCL\n"
    text += "EUESP,PS,2004,7,9,5100043,5100043,10,FHOURS,MT,1.5,2.5,\n"
    text += (
        "EUESP,PS,2004,7,7,F51,F51,10,FHOURS,MT,1,,\nEUESP,PS,2004,7,7,1,5100043,10,FHOURS,NO,9,,"
    )

    (record,) = gf.read_records(write(text), "YFT").to_dict("records")

    assert (record["lon"], record["lat"], record["cpue"], record["time_end"].month) == (
        43.5,
        0.5,
        0.4,
        10,
    )


def test_the_real_pacific_overlap_counts_once(data):
    west, east = (gf.read_records(data / path, "YFT") for path in (WCPFC, IATTC))
    cells = [set(zip(t["time"], t["lon"] % 360, t["lat"], strict=True)) for t in (west, east)]
    is_shared = [
        key in cells[1] for key in zip(west["time"], west["lon"], west["lat"], strict=True)
    ]

    both = gf.read_records([data / WCPFC, data / IATTC], "YFT")

    assert both["effort"].sum() == pytest.approx(
        west["effort"].sum() + east["effort"].sum() - west["effort"][is_shared].sum()
    )
    assert sum(is_shared) > 2500
    assert both.groupby(["time", "lon", "lat"])["source"].nunique().max() == 1
    assert (both["lon"].min(), both["lon"].max()) == (107.5, 287.5)
    assert len(both) + sum(both.attrs["dropped"].values()) == both.attrs["rows_read"]
    split = gf.combine_records([west, east], "split")
    assert len(split) == (west["lon"] < 210).sum() + len(east)
    assert len(gf.combine_records([west, east], "keep")) == len(west) + len(east)


def test_one_table_twice_counts_once_but_other_fleets_add_up(write):
    path = write(
        IATTC_HEADER + "2010,1,AAA,2.5,-92.5,1000,5,0,1,0\n2010,1,BBB,2.5,-92.5,500,1,0,1,0"
    )
    first, second = (gf.read_records(path, "YFT", where={"flag": flag}) for flag in ("AAA", "BBB"))
    yearly = write("YY,LAT5,LON5,HHOOKS,YFT_N\n2010,00N,095W,10,1\n2011,00N,095W,10,1", "west.csv")

    assert gf.read_records([path, path], "YFT")["effort"].sum() == 1500
    assert gf.combine_records([first, second])["effort"].sum() == 1500
    assert gf.read_records([yearly, path], "YFT")["effort"].tolist() == [1000, 1000, 500]
    with pytest.raises(gf.UnitsError, match=r"fish in table\.csv, tonnes in"):
        gf.combine_records([first, gf.read_records(path, "YFT", unit="tonnes")])


def test_other_set_types_add_up_and_a_few_fleets_give_way_to_all(write):
    header = "Year,Month,SetType,LatC1,LonC1,NumSets,YFT\n"
    types = [
        write(f"{header}2010,1,{kind},2.5,-92.5,4,6", f"{kind}.csv") for kind in ("DEL", "OBJ")
    ]
    japan = write("YY,flag_id,LAT5,LON5,HHOOKS,YFT_N\n2010,JP,00N,160E,10,1", "japan.csv")
    every = write("YY,LAT5,LON5,HHOOKS,YFT_N\n2010,00N,160E,100,9\n2011,00N,160E,100,NA", "all.csv")

    assert gf.read_records(types, "YFT")["effort"].sum() == 8
    assert gf.read_records([japan, every], "YFT")["effort"].tolist() == [10_000]


def test_where_changes_no_rows_fate(data):
    whole = gf.read_records(data / IATTC, "SKJ").query("flag == 'TWN' and abs(lat) == 2.5")

    part = gf.read_records(data / IATTC, "SKJ", where={"flag": "TWN", "LatC5": [2.5, -2.5]})

    assert part["effort"].tolist() == whole["effort"].tolist()
