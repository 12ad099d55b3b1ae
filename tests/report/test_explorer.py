import base64
import zlib
from dataclasses import replace

import dask.array as da
import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image
from shapely import box

import geofish as gf
from geofish.report.explorer.maps import explore_maps
from geofish.report.explorer.observations import observed_maps
from geofish.report.explorer.packing import packed_outlines, packed_values
from geofish.report.explorer.reducing import joined, plan_reduction
from tests.helpers import field, months
from tests.report.made import with_maps


def inflated(packed):
    return zlib.decompress(base64.b64decode(packed["codes"]))


def unpacked(packed):
    high, low = np.frombuffer(inflated(packed), np.uint8).reshape(2, -1).astype(int)
    counts = 256 * high + low - 32768
    decade, digits = np.divmod(np.abs(counts) - 1, 900)
    values = np.sign(counts) * (100 + digits) * 10.0 ** (packed["lowest"] + decade - 2)
    return np.where(counts == -32768, np.nan, values)


@given(st.lists(st.tuples(st.floats(1, 10), st.integers(-15, 15), st.sampled_from([-1, 0, 1]))))
def test_packing_keeps_three_digits_of_any_size(parts):
    values = np.array([np.nan, *(sign * size * 10.0**power for size, power, sign in parts)])
    half_digit = [0, *(0.005001 * 10.0**power for _, power, _ in parts)]

    found = unpacked(packed_values(values))

    assert np.isnan(found[0])
    assert np.all(np.abs(found - values)[1:] <= half_digit[1:])


def test_a_large_cube_is_averaged_by_area_and_month_and_says_so():
    grid, time = gf.Grid(0, 41, 40, 81, 1), pd.date_range("2001-01-20", "2001-04-10")
    values = np.random.default_rng(0).random((len(time), *grid.shape))
    values[:, :7, :2] = np.nan
    cube = field(values, grid.lat, grid.lon, time=time).chunk(time=30)

    plan = plan_reduction(cube, grid, 1000)
    found = joined(*da.compute(*plan.means(cube.data)))

    area = cube.notnull() * np.cos(np.radians(cube["lat"]))
    total, weight = (
        own.compute().coarsen(lat=3, lon=3, boundary="pad").sum() for own in (cube * area, area)
    )
    squares = total / weight
    np.testing.assert_allclose(found[0], squares.mean("time"), rtol=1e-5)
    np.testing.assert_allclose(found[1:], squares.resample(time="MS").mean(), rtol=1e-5)
    assert plan.positions("all")[1::3] == ["2001-01-20 to 2001-01-31", "2001-04-01 to 2001-04-10"]
    assert "squares of 3 × 3 cells (3°) and over the steps of each month" in plan.describe()


@pytest.mark.parametrize("scenarios", [2, 100])
def test_decades_of_days_at_a_twelfth_of_a_degree_are_planned_within_the_budget(scenarios):
    grid, time = gf.Grid(100, 290, -60, 60, "1/12"), pd.date_range("1993", "2024-12-31")
    most = 500_000 // scenarios

    plan = plan_reduction(field(0, [0], [0], time=time), grid, most)

    assert most / 4 < np.prod(plan.shape) * (plan.groups + 1) <= most
    assert plan.groups > 1


def test_all_the_layers_keep_to_the_budget_and_each_chunk_is_read_once(run):
    grid, reads = gf.Grid(170, 190, -20, 0, 0.25), []

    def read(block, block_id=None):
        reads.append(block_id)
        return block

    ones = da.ones((3, 60, *grid.shape), chunks=(1, 20, -1, -1), dtype=np.float32)
    values = {"prediction": ones.map_blocks(read, meta=ones._meta), "change": ones, "mess": ones}
    study, summary = with_maps(run, grid, values, "abc", time=months("2001-01", 60))

    packed = explore_maps(replace(study, reference="a"), summary, 200_000)

    stacks = [packed["outside"], *(layer["values"] for layer in packed["layers"])]
    assert 50_000 < sum(len(inflated(own)) for own in stacks) <= 200_000
    assert len(reads) == len(set(reads)) == 9
    assert packed["averaged"]


def test_the_first_position_is_the_mean_that_the_figures_show(run):
    layers = {own["title"]: own for own in explore_maps(run.study, run.summary)["layers"]}

    for title, means in (("Prediction", "prediction"), ("Observations", "observed")):
        found = unpacked(layers[title]["values"]).reshape(-1, 61, 20, 20)[:, 0].squeeze()
        np.testing.assert_allclose(found, getattr(run.summary, means)["whole"], rtol=0.0051)


@pytest.mark.parametrize(
    ("timing", "expected"),
    [
        ({"time": months("2001-01", 13)}, {0: 4, 1: 3, 2: 2, 3: 2, 13: 11}),
        ({"quarter": [1, 2, 3, 4]}, {0: 4, 1: 4}),
    ],
)
def test_observations_are_ratios_of_sums_shared_among_cells_and_steps(run, timing, expected):
    # A record of January to March on four cells, which gives one of them 310 hooks in January.
    rows = {
        "time": pd.to_datetime(["2001-01-01", "2001-01-09", "2002-01-05"]),
        "time_end": pd.to_datetime(["2001-04-01", None, None]),
        "lon": [180, -179.5, -179.5],
        "lat": [-10, -9.5, -9.5],
        "cell_size": [2, 0, 0],
        "cpue": [2, 4, 11],
        "effort": [3600, 310, 1800 / 7],
        "split": "train",
    }
    study, _ = with_maps(run, run.study.grid, {"prediction": 0}, **timing)
    study = replace(study, comparisons=[replace(study.comparison, table=pd.DataFrame(rows))])

    found = observed_maps(study, plan_reduction(study.maps["prediction"], study.grid, 10**6))

    series = pd.Series(found[:, 10, 10]).dropna().to_dict()
    assert series == pytest.approx(expected, rel=0.002)
    assert found[0, 9, 9] == pytest.approx(2)
    assert np.isfinite(found[0]).sum() == 4


def test_a_zone_across_180_has_one_outline_and_one_off_the_map_has_none():
    shapes = {"cut": box(175, -5, 180, 0) | box(-180, -5, -175, 0), "far": box(0, -5, 5, 0)}

    cut, far = packed_outlines(shapes.items(), gf.Grid(170, -170, -20, 0, 1))

    assert (cut["path"].count("M"), cut["point"], far["path"]) == (1, [2000, 500], "")


def test_a_figure_is_kept_in_full_and_shown_smaller(run):
    text = run.report.read_text().split("data:image/webp;base64,")[1].split('"')[0]

    with Image.open(run.folder / "figures/prediction.png") as image:
        assert (image.width, round(image.info["dpi"][0])) == (2160, 300)
    assert len(base64.b64decode(text)) < (run.folder / "figures/prediction.png").stat().st_size / 2
