"""Fuzzing geofish's own parsers: a spelling gives its value, and any other text a clear error."""

from contextlib import suppress
from datetime import date
from functools import reduce

import netCDF4
import numpy as np
import pandas as pd
import pytest
import xarray as xr
import yaml
from hypothesis import example, given, settings
from hypothesis import strategies as st

import geofish as gf
from geofish.core.grid import parse_resolution
from geofish.core.period import parse_when
from geofish.core.units import display_unit, unit_conversion
from geofish.sources.calendars import decode_times
from geofish.sources.classic import require_whole
from geofish.sources.gdac import listed_profiles
from geofish.study.loading import load_recipe
from geofish.tables.dates import read_dates
from geofish.tables.numbers import read_numbers

ODD = [*"\n\r\t,;|\"' .-+:/e0159QTZSW°#*&!?[]{}%\0²٣−é", "NA", "inf", "1e999", "9" * 25, "-99.9"]
TABLES = {
    "logbook": (
        gf.read_records,
        "date,lat,lon,hooks,catch,species\n2009-01-15 06:30,17°30'S,178.25,2000,12.5,ALB\n"
        "3 Feb 2009 18:00,-18.125,179.5W,1500,0,ALB\n",
    ),
    "cells": (
        lambda path: gf.read_records(path, "ALB"),
        "yy,mm,lat5,lon5,hhooks,alb_c,alb_n\n2009,1,20S,175E,20.5,1.5,80\n2009,2,05N,180W,7,0,0\n",
    ),
    "landings": (gf.read_landings, "year;quarter;region;landings\n2009;1;A;1.200,5\n2009;2;A;7\n"),
    "index": (
        lambda path: gf.open_field(path).load(),
        "date,oni\n200901,-0.8\n200902,-0.7\n200903,0.5\n",
    ),
    "index by month": (
        lambda path: gf.open_field(path).load(),
        f" 2009 2010\n 2009{' -0.5' * 12}\n 2010{'  1.5' * 11} -99.9\n -99.9\n A note\n",
    ),
    "Argo index": (
        lambda path: listed_profiles(path, None, None),
        "# A note\nfile,date,latitude,longitude,date_update\n"
        "aoml/1/profiles/R1_001.nc,20090115063000,-17.5,178.25,20100101000000\n",
    ),
}
RECIPE = """title: A study
grid: {west: 130, east: -130, south: -50, north: 0, resolution: 1/4}
period: {start: 2009-01, end: 2019, step: month}
zones: {path: zones.gpkg, within: eez.gpkg}
catalogs: own.yaml
variables:
  sst: &sst {path: sst.nc, depth: 0, lags: [1], derive: [anomaly]}
  t150: {<<: *sst, depth: 150}
records: {path: [a.csv, b.csv], species: ALB, where: {flag: JPN}}
models: {xgboost: {settings: {max_depth: 3}}}
validation: {test: {start: 2018}}
scenarios: {warmer: {sst: {add: 2.2}}}
"""


def edits_of(text):
    """The text with a few runs of characters replaced."""

    def edited(text, edit):
        start, length, new = edit
        return text[:start] + new + text[start + length :]

    edit = st.tuples(st.integers(0, len(text)), st.integers(0, 6), st.sampled_from(["", *ODD]))
    return st.lists(edit, min_size=1, max_size=3).map(lambda own: reduce(edited, own, text))


def column(*texts):
    return pd.Series(texts, dtype="category", name="a")


@pytest.mark.parametrize("kind", TABLES)
def test_the_tables_that_are_edited_below_are_sound(tmp_path, kind):
    read, text = TABLES[kind]
    (tmp_path / "a.txt").write_text(text, "utf-8")

    assert len(read(tmp_path / "a.txt")) > 0


@pytest.mark.parametrize("kind", TABLES)
@settings(max_examples=15)
@given(data=st.data())
def test_an_edited_table_is_read_or_refused(tmp_path, kind, data):
    read, text = TABLES[kind]
    (tmp_path / "a.txt").write_text(data.draw(edits_of(text)), "utf-8")

    with suppress(gf.InputError):
        found = read(tmp_path / "a.txt")
        numbers = found.values if isinstance(found, xr.DataArray) else found.select_dtypes(float)
        assert not np.isinf(numbers).any(axis=None)


@given(
    st.integers(-(10**12), 10**12),
    st.sampled_from([(".", ""), (".", ","), (",", "."), (",", " "), (".", "'"), (",", "")]),
    st.integers(0, 4),
)
def test_a_number_is_read_as_written_or_refused(number, marks, places):
    value = number / 10**places
    text = f"{value:,.{places}f}".translate(str.maketrans({".": marks[0], ",": marks[1]}))

    assert read_numbers({"a": column(text)}, "", ";", marks[0])["a"] == pytest.approx(value)
    with suppress(gf.InputError):
        assert read_numbers({"a": column(text)}, "", ";", None)["a"] == pytest.approx(value)


@given(
    st.integers(0, 179),
    st.integers(0, 59),
    st.sampled_from(["{d}°{m}'{h}", "{h} {d} {m}", "{d:03}{m:02}{h}", "{s}{d}:{m:02}", "{x}{h}"]),
    st.booleans(),
)
def test_a_longitude_is_read_as_written(degrees, minutes, spelling, is_west):
    value = degrees + minutes / 60
    text = spelling.format(d=degrees, m=minutes, x=value, h="EW"[is_west], s="-" * is_west)

    read = read_numbers({"lon": column(text)}, "", ",", None)["lon"]

    assert read == pytest.approx(-value if is_west else value)


@given(
    st.lists(st.dates(date(1920, 1, 1), date(2099, 12, 31)), min_size=1, max_size=3),
    st.sampled_from(
        [
            "%Y-%m-%d",
            "%Y%m%d",
            "%d/%m/%Y",
            "%m/%d/%Y",
            "%d.%m.%Y",
            "%d %b %Y",
            "%B %d, %Y",
            "%d%b%Y",
            "%Y%m",
            "%YM%m",
            "%b-%Y",
            "%m/%Y",
            "%Y.%m",
            "%d/%m/%y",
        ]
    ),
)
def test_dates_are_read_as_written_or_refused(days, spelling):
    cells = column(*(day.strftime(spelling) for day in days))
    expected = [day if "%d" in spelling else day.replace(day=1) for day in days]

    try:
        starts = read_dates(cells, "", None).starts
    except gf.InputError:
        assert spelling in ("%d/%m/%Y", "%m/%d/%Y", "%d.%m.%Y", "%Y%m", "%d/%m/%y")
    else:
        assert starts.astype("datetime64[D]").tolist() == expected


@given(edits_of(RECIPE))
def test_an_edited_recipe_is_read_or_refused(tmp_path, text):
    (tmp_path / "a.yaml").write_text(text, "utf-8")

    with suppress(gf.GeofishError):
        assert load_recipe(tmp_path / "a.yaml").variables


def _places(value, path=()):
    own = value.items() if isinstance(value, dict) else ()
    return [place for key, part in own for place in ((*path, key), *_places(part, (*path, key)))]


@example(("catalogs",), "~a")
@given(
    st.sampled_from([*_places(yaml.safe_load(RECIPE)), ("extends",), ("forecast",), ("index",)]),
    st.recursive(
        st.sampled_from([None, True, 0, -1, 1e300, 10**30, float("nan"), "", "a", "~a", "\0"]),
        lambda parts: (
            st.lists(parts, max_size=2)
            | st.dictionaries(st.sampled_from(["path", "start", "a", 1, None]), parts, max_size=2)
        ),
        max_leaves=3,
    ),
)
def test_any_value_under_a_recipes_key_is_taken_or_refused(tmp_path, place, value):
    keys = yaml.safe_load(RECIPE)
    reduce(dict.get, place[:-1], keys)[place[-1]] = value
    (tmp_path / "a.yaml").write_text(yaml.safe_dump(keys, sort_keys=False))

    with suppress(gf.GeofishError):
        assert load_recipe(tmp_path / "a.yaml").seed == 0


@example("mg0")
@given(st.sampled_from(["mg/m^3", "degrees_C", "mol m-2 s-1", "cm.s**-1"]).flatmap(edits_of))
def test_a_unit_that_converts_does_so_both_ways(unit):
    display_unit(unit)
    for other in ("kg m-3", "K", "mmol m-2 day-1", "m s-1"):
        if there := unit_conversion(unit, other):
            back = unit_conversion(other, unit)
            assert back.scale * (there.scale * 7 + there.offset) + back.offset == pytest.approx(7)


@given(edits_of("2009-01-31"), edits_of("1/12"))
def test_a_period_and_a_resolution_are_read_or_refused(when, resolution):
    with suppress(gf.InputError):
        start, stop = parse_when(when)
        assert start < stop
    with suppress(gf.InputError):
        assert 0 < parse_resolution(resolution) <= 360


@pytest.mark.filterwarnings("ignore::cftime.CFWarning")
@given(
    st.sampled_from(["days since 1950-01-01 00:00:00 +02:00", "months since 1960-01"]).flatmap(
        edits_of
    ),
    st.sampled_from(["standard", "360_day", "noleap", "julian", "none"]),
    st.sampled_from([1, 9.97e36]),
)
def test_a_time_axis_is_decoded_in_order_or_refused(units, calendar, step):
    with suppress(gf.InputError):
        first, second = decode_times(np.array([0, 40 * step]), units, calendar, "a.nc")
        assert first <= second


CLASSIC = bytes(xr.Dataset({"a": ("x", [1.0, 2], {"units": "m"})}).to_netcdf(engine="scipy"))


@given(st.integers(4, len(CLASSIC) - 17), st.integers(0, 255))
def test_a_classic_netcdfs_header_that_promises_too_much_is_refused(tmp_path, place, byte):
    (tmp_path / "a.nc").write_bytes(CLASSIC[:place] + bytes([byte]) + CLASSIC[place + 1 :])

    with suppress(gf.InputError, OSError, UnicodeError):
        require_whole(tmp_path / "a.nc")
        with netCDF4.Dataset(tmp_path / "a.nc") as file:
            assert all(
                own.size * own.dtype.itemsize < len(CLASSIC) for own in file.variables.values()
            )
