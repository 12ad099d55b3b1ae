import datetime

import numpy as np
import pytest

import geofish as gf


@pytest.mark.parametrize(("west", "east"), [(130, -130), (130, 230), (-230, -130)])
def test_a_grid_across_180_keeps_rising_in_any_convention(west, east):
    grid = gf.Grid(west=west, east=east, south=-50, north=0, resolution=5)

    assert grid == gf.Grid(130, 230, -50, 0, 5)
    assert grid.shape == (10, 20)
    assert list(grid.lon[[0, -1]]) == [132.5, 227.5]
    assert list(grid.lat[[0, -1]]) == [-47.5, -2.5]


@pytest.mark.parametrize(
    ("west", "east", "edges"),
    [(0, 360, (-180, 180)), (200, 250, (-160, -110)), (350, 10, (-10, 10))],
)
def test_other_grids_lie_within_180(west, east, edges):
    grid = gf.Grid(west, east, -10, 10, 5)

    assert (grid.west, grid.east) == edges


@pytest.mark.parametrize("resolution", ["1/12", 1 / 12, 0.083333])
def test_a_twelfth_of_a_degree_has_exact_edges(resolution):
    grid = gf.Grid(130, -80, -50, 20, resolution)

    assert grid.shape == (840, 1800)
    assert grid.lon_edges[60] == pytest.approx(135, abs=1e-12)


@pytest.mark.parametrize(
    ("bounds", "message"),
    [
        ((0, 10, 10, 0, 5), "south 10 and north 0"),
        ((0, 10, 0, 95, 5), "north 95"),
        ((10, 10, 0, 10, 5), "two different"),
        ((0, 12, 0, 10, 5), "2.40 cells"),
        ((0, 10, 0, 10, 0), "above 0"),
        ((0, 10, 0, 10, "fine"), "above 0"),
        ((-180, 180, -90, 90, 0.001), "more than 200,000,000"),
        ((np.nan, 10, 0, 10, 5), "west nan"),
    ],
)
def test_an_impossible_grid_fails(bounds, message):
    with pytest.raises(gf.InputError, match=message):
        gf.Grid(*bounds)


@pytest.mark.parametrize(
    ("start", "end", "step", "count", "last_day"),
    [
        (2009, 2019, "month", 132, "2019-12-31"),
        ("2009-01", "2009-2", "day", 59, "2009-02-28"),
        ("2009-Q2", "2010q1", "quarter", 4, "2010-03-31"),
        (datetime.date(2008, 2, 10), "2008-02-10", "month", 1, "2008-02-29"),
    ],
)
def test_a_period_includes_all_of_its_end(start, end, step, count, last_day):
    period = gf.Period(start, end, step)

    assert len(period.spans.starts) == count
    assert str(period.end) == last_day


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ((2010, 2009), "ends"),
        (("2009-13", 2010), "Cannot read '2009-13'"),
        ((2009.1, 2010), "Cannot read"),
        (("01/02/2009", 2010), "Cannot read"),
        ((2009, 2010, "monthly"), "Did you mean 'month'"),
    ],
)
def test_an_impossible_period_fails(arguments, message):
    with pytest.raises(gf.InputError, match=message):
        gf.Period(*arguments)
