from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest
from matplotlib.path import Path

from geofish.core.grid import Grid
from geofish.report.bands import where_highest, where_rising
from geofish.report.findings import describe_curve
from geofish.report.projections.findings import edges_reached, signed_percent
from geofish.report.spatial import residual_autocorrelation
from geofish.spatial.coast import land_rings


@pytest.mark.parametrize(
    ("values", "words"),
    [
        ([0, 5, 9.5, 10, 9.5, 5, 0], "is highest near 13.0 °C"),
        ([8.5, 9.5, 10, 5, 3, 1, 0], "is highest up to 12.0 °C"),
        ([0, 1, 3, 5, 7, 10, 10], "is highest from 15.0 °C up"),
        ([0, 10, 2, 0, 2, 10, 0], "has more than one peak"),
    ],
)
def test_a_curve_is_called_peaked_only_if_it_falls_on_both_sides(values, words):
    assert describe_curve(pd.Series(values, np.arange(10.0, 17)), "°C") == words


def test_the_coast_is_real_on_both_sides_of_180():
    rings = land_rings(130, 230, -50, 0)
    places = {
        "Alice Springs": (133.9, -23.7),
        "Viti Levu": (178, -17.8),
        "Savai'i": (187.55, -13.62),
        "Tasman Sea": (160, -38),
    }

    on_land = [
        name
        for name, place in places.items()
        if any(Path(ring).contains_point(place) for ring in rings)
    ]

    assert on_land == ["Alice Springs", "Viti Levu", "Savai'i"]


GRID = Grid(west=130, east=-150, south=-15, north=15, resolution=5)
LON, LAT = np.meshgrid(GRID.lon, GRID.lat)


@pytest.mark.parametrize(
    ("values", "words"),
    [
        (LON + LAT / 100, "between 170°W and 150°W"),
        (LON / 100 - abs(LAT - 2.5) - LAT / 10, "between 5°S and 5°N"),
    ],
)
def test_the_best_water_is_placed_along_the_axis_that_it_follows(values, words):
    assert where_highest(GRID, values, np.ones(GRID.shape)) == words


@pytest.mark.parametrize(
    ("change", "gain", "loss"),
    [
        (LON - 175 + LAT / 10, "between 175°E and 150°W", "between 130°E and 175°E"),
        (LAT - 5 + (LON - 170) / 100, "between 5°N and 15°N", "between 15°S and 5°N"),
        (np.ones(GRID.shape), "between 15°S and 15°N", None),
    ],
)
def test_a_shift_along_the_equator_is_told_by_longitude(change, gain, loss):
    area = np.cos(np.radians(LAT))

    assert [where_rising(GRID, own, area) for own in (change, -change)] == [gain, loss]


@pytest.mark.parametrize(
    ("grid", "east_km", "sides"),
    [
        (GRID, -40, ["west"]),
        (GRID, 40, []),
        (GRID, -1, []),
        (Grid(west=135, east=495, south=-15, north=15, resolution=5), -40, []),
    ],
)
def test_a_range_may_be_cut_short_by_the_edge_that_it_moves_towards(grid, east_km, sides):
    indicators = {"shift_north_km": 5, "shift_east_km": east_km, "north_edge": 8}
    indicators |= {"south_edge": -14, "west_edge": 136, "east_edge": 190}
    indicators["shift_km"] = np.hypot(5, east_km)

    assert edges_reached(grid, indicators.get) == sides


def test_a_change_that_rounds_to_nothing_is_not_negative():
    assert signed_percent(-0.01) == "+0.0%"


def test_residuals_that_err_together_show_within_a_survey_of_two_degrees():
    lon, lat = np.random.default_rng(0).uniform(0, 2, (2, 400))
    rows = pd.DataFrame({"lon": lon, "lat": lat, "observed": np.sin(2 * np.pi * lon)})
    comparison = SimpleNamespace(
        predictions=rows.assign(predicted=0.0, model="gam", split="validation"),
        model=SimpleNamespace(shown_classes=()),
        group=None,
    )
    study = SimpleNamespace(comparison=comparison, grid=Grid(0, 2, 0, 2, 0.1), seed=0)

    (found,) = residual_autocorrelation(study, "gam").values()

    assert found.i > 0.5
    assert found.p < 0.01
