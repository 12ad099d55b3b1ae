"""The pages in a real browser. Every test also fails on a console error or a request."""

import base64
import io
import os
import shutil
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from PIL import Image
from playwright.sync_api import sync_playwright
from shapely import box

import geofish as gf
from geofish.report import page as report_page
from geofish.report.explorer.maps import explore_maps
from geofish.report.forecasts import page as forecast_page
from geofish.report.forecasts.study import ForecastStudy, Regions
from tests.forecast.simulated import simulated_panels
from tests.report.made import MARKUP, with_maps

_CANVAS = "document.querySelector('canvas')"
_NOTE_VIOLATIONS = (
    "addEventListener('securitypolicyviolation', (e) => console.error(e.violatedDirective))"
)


@pytest.fixture(scope="module")
def browser():
    if not (path := shutil.which("chromium")):
        stop = pytest.fail if os.environ.get("CI") else pytest.skip
        stop("No chromium on PATH; install it.")
    # Chromium itself may look up no host.
    flags = ["--disable-gpu", "--disable-quic", "--host-resolver-rules=MAP * ~NOTFOUND"]
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=path, args=flags)


class Explorer:
    def __init__(self, context, path, grid):
        self.page, self.grid, self.problems = context.new_page(), grid, []
        page, note = self.page, self.problems.append
        page.add_init_script(_NOTE_VIOLATIONS)
        page.on("console", lambda message: note(message.text))
        page.on("pageerror", lambda error: note(str(error)))
        page.on("dialog", lambda dialog: (note("a dialog"), dialog.dismiss()))
        own = (path.as_uri(), "data:")
        page.on("request", lambda request: request.url.startswith(own) or note(request.url))
        page.goto(path.as_uri())
        page.wait_for_selector("#explorer")

    def choose(self, layer=None, choice=None, time=None):
        if layer is not None:
            self.page.select_option("#explorer-layer", label=layer)
        if choice is not None:
            self.page.select_option("#explorer-choice", label=choice)
        if time is not None:
            self.page.fill("#explorer-time", str(time))

    def shares(self, lon, lat):
        west, east, south, north = self.grid.box
        return (lon - west) / (east - west), (north - lat) / (north - south)

    def read(self, lon, lat, by="mouse"):
        canvas = self.page.evaluate(
            f"{_CANVAS}.scrollIntoView(), {_CANVAS}.getBoundingClientRect().toJSON()"
        )
        x, y = self.shares(lon, lat)
        act = self.page.mouse.move if by == "mouse" else self.page.touchscreen.tap
        act(canvas["x"] + x * canvas["width"], canvas["y"] + y * canvas["height"])
        return self.lines()

    def lines(self):
        return self.page.locator("#explorer-readout div").all_text_contents()

    def colour(self, lon, lat):
        image = Image.open(io.BytesIO(base64.b64decode(self.picture().partition(",")[2])))
        return image.getpixel(tuple(np.multiply(self.shares(lon, lat), image.size).astype(int)))

    def picture(self):
        return self.page.evaluate(f"{_CANVAS}.toDataURL()")

    def text(self, name):
        return self.page.text_content(f"#explorer-{name}")

    def options(self, name):
        return self.page.locator(f"#explorer-{name} option").all_text_contents()


@pytest.fixture
def explore(browser):
    opened = []

    def open_page(path, grid, width=900, **keys):
        context = browser.new_context(viewport={"width": width, "height": 700}, **keys)
        opened.append(Explorer(context, path, grid))
        return opened[-1]

    yield open_page
    for each in opened:
        each.page.context.close()
    assert [problem for each in opened for problem in each.problems] == []


@pytest.fixture
def show(run, explore, tmp_path, monkeypatch):
    """The run's page with the explorer of other maps."""

    def write(study, summary, most_bytes=10**7, **keys):
        packed = explore_maps(study, summary, most_bytes)
        monkeypatch.setattr(report_page, "explore_maps", lambda *_: packed)
        monkeypatch.setattr(report_page, "summarise", lambda _: run.summary)
        monkeypatch.setattr(report_page, "_drawers", lambda *_: {})
        report_page.write_report(run.study, tmp_path)
        return explore(tmp_path / "report.html", study.grid, **keys)

    return write


def number(line):
    digits, *words = line.replace("−", "-").split()
    return float(digits) * {"thousand": 1e3, "million": 1e6}.get("".join(words[:1]), 1)


def rounded(value):
    return pytest.approx(float(f"{float(value):.2e}"), rel=1e-9, abs=0)


def test_each_control_changes_the_map(run, explore):
    explorer = explore(run.report, run.study.grid)
    pictures = [explorer.picture()]

    for keys in ({"choice": MARKUP}, {"time": 7}, {"time": 8}, {"time": 0}):
        explorer.choose(**keys)
        pictures.append(explorer.picture())
    assert pictures.pop() == pictures[1]
    for name in ("zones", "hatching"):
        explorer.page.uncheck(f"#explorer-{name}")
        pictures.append(explorer.picture())
    layers = explorer.options("layer")
    for layer in layers[1:]:
        explorer.choose(layer)
        pictures.append(explorer.picture())

    assert {"Prediction", "Observations", "Change", "Novelty", "Dominant driver"} <= set(layers)
    assert len(set(pictures)) == len(pictures)


def test_hovered_values_are_those_of_the_store(run, explore):
    explorer, maps = explore(run.report, run.study.grid), run.study.maps
    bars = set()

    for layer, scenario, step, lon, lat, place in [
        ("Prediction", "baseline", 0, 172.5, -8.5, "8.5°S, 172.5°E"),
        ("Prediction", MARKUP, 59, 184.5, -12.5, "12.5°S, 175.5°W"),
        ("Change", MARKUP, 30, 180.5, -5.5, "5.5°S, 179.5°W"),
    ]:
        explorer.choose(layer, scenario, step + 1)
        value, *rest = explorer.read(lon, lat)
        series = maps[layer.lower()].sel(scenario=scenario, lon=lon, lat=lat)
        assert (number(value), rest[0]) == (rounded(series[step]), place)
        assert explorer.text("when") == str(series["time"].values[step])[:7]
        explorer.choose(time=0)
        assert number(explorer.read(lon, lat)[0]) == rounded(series.mean())
        bars.add((layer, explorer.page.inner_html("#explorer-bar")))

    assert len(bars) == 2
    assert explorer.read(188.5, -18.5) == ["no data", "18.5°S, 171.5°W"]
    explorer.choose("Dominant driver")
    assert explorer.read(172.5, -8.5) == ["sst", "8.5°S, 172.5°E", "west"]


def test_a_finger_and_the_keyboard_read_values_on_a_narrow_screen(run, explore):
    explorer = explore(run.report, run.study.grid, 340, has_touch=True)
    means = run.study.maps["prediction"].sel(scenario="baseline").mean("time")

    touched = explorer.read(179.5, -9.5, by="finger")
    for key in ("ArrowRight", "ArrowUp"):
        explorer.page.press("canvas", key)

    assert number(touched[0]) == rounded(means.sel(lon=179.5, lat=-9.5))
    assert number(explorer.lines()[0]) == rounded(means.sel(lon=180.5, lat=-8.5))
    assert explorer.page.evaluate("document.documentElement.scrollWidth") <= 340


def test_markup_stays_text_and_no_other_script_runs(run, explore):
    explorer = explore(run.report, run.study.grid)
    page = explorer.page

    assert page.title() == page.text_content("h1") == MARKUP
    assert explorer.options("choice") == ["baseline", MARKUP]
    assert explorer.read(182.5, -8.5)[-1] == MARKUP
    assert f"tracer ({MARKUP})" in "".join(page.locator(".methods").all_text_contents())
    assert page.locator("script").count() == 2
    assert page.evaluate("[...document.images].map((image) => image.naturalWidth)") == [1600]
    assert explorer.problems == []

    with page.expect_console_message():
        page.evaluate(
            "document.body.append(Object.assign(document.createElement('script'), "
            "{text: 'document.title = 1'}))"
        )
    assert page.title() == MARKUP
    page.close()
    explorer.problems.clear()


def test_optional_layers_are_shown_and_outliers_keep_their_values(run, show):
    grid = gf.Grid(-150, -130, -40, -30, 1)
    wild = np.ones((4, *grid.shape)) + grid.lon / 1000
    wild[1, 5, :4] = [1234567, -4.567e-7, 0, np.inf]
    blame = np.full((4, *grid.shape), np.nan)
    blame[:3, 5, 10] = [0, 1, 1]
    values = dict.fromkeys(["prediction", "uncertainty", "mess", "exdet", "dissimilarity"], wild)
    values |= {"extrapolated": np.isfinite(blame) | (grid.lat > -31)[:, None], "blame": blame}
    study, summary = with_maps(run, grid, values, quarter=[1, 2, 3, 4])
    study.maps["blame"].attrs = {"flag_values": [0, 1], "flag_meanings": "sst <b>tracer"}
    study.maps["uncertainty"].attrs = {"long_name": "width", "units": MARKUP}
    explorer = show(study, summary)

    for layer in ("MESS", "ExDet", "Dissimilarity", "Uncertainty"):
        explorer.choose(layer, time=2)
        assert number(explorer.read(-149.5, -34.5)[0]) == 1_230_000
    assert (explorer.text("label"), explorer.text("when")) == (f"Width ({MARKUP})", "Quarter 2")
    assert [explorer.read(lon, -34.5)[0] for lon in (-148.5, -147.5, -146.5, -140.5)] == [
        f"{text} {MARKUP}" for text in ("−4.57e−7", "0", "Infinity", "0.859")
    ]
    explorer.choose("Novelty", time=1)
    assert explorer.read(-139.5, -34.5)[::2] == ["sst", "Outside the training range"]
    explorer.choose(time=0)
    blamed, _, share = explorer.read(-139.5, -34.5)
    assert (blamed, "75.0%" in share) == ("<b>tracer", True)
    assert explorer.read(-139.5, -30.5)[0] == "novel"
    assert "Change" not in explorer.options("layer")


@pytest.mark.parametrize(
    ("edges", "most_bytes"),
    [((-140, -135, -50, 51), 10**7), ((-180, 180, -60, -57), 10**7), ((-150, -109, -50, -9), 3000)],
    ids=["tall", "wide", "averaged"],
)
def test_the_colour_and_the_value_are_of_the_cell_pointed_at(run, show, edges, most_bytes):
    grid = gf.Grid(*edges, 1)
    # The north-eastern third is high; that is whole squares of three cells.
    rows, columns = (size // 9 * 6 or size - 1 for size in grid.shape)
    values = np.ones(grid.shape)
    values[rows:, columns:] = 9
    explorer = show(*with_maps(run, grid, {"prediction": values}), most_bytes)

    corners = {
        (row, column): (grid.lon[column], grid.lat[row])
        for row in (rows - 1, rows)
        for column in (columns - 1, columns)
    }
    for cell, place in corners.items():
        assert number(explorer.read(*place)[0]) == values[cell]
        *colour, opacity = explorer.colour(*place)
        assert (sum(colour) < 200, opacity) == (values[cell] == 9, 255)
    assert explorer.page.is_disabled("#explorer-time")
    is_said = "squares of 3 × 3 cells" in explorer.page.text_content("#explorer figcaption")
    assert is_said == (most_bytes == 3000)


def test_a_zoomed_map_is_drawn_and_read_in_the_same_place(run, show):
    grid = gf.Grid(-150, -110, -50, -10, 1)
    values = np.ones(grid.shape)
    values[30:, 30:] = 9
    explorer = show(*with_maps(run, grid, {"prediction": values}))
    page, whole = explorer.page, explorer.picture()

    def check(*edges):
        explorer.grid = gf.Grid(*edges, 1)
        for lon, lat, value in ((-119.5, -19.5, 9), (-120.5, -19.5, 1), (-119.5, -20.5, 1)):
            found, place = explorer.read(lon, lat)
            assert (number(found), place) == (value, f"{-lat}°S, {-lon}°W")
            assert (sum(explorer.colour(lon, lat)[:3]) < 200) == (value == 9)

    page.click("#explorer-in")
    explorer.grid = gf.Grid(-140, -120, -40, -20, 1)
    explorer.read(-125, -25)
    page.mouse.down()
    explorer.read(-130, -33)
    page.mouse.up()
    check(-135, -115, -32, -12)
    page.press("canvas", "Shift+ArrowRight")
    assert explorer.lines()[1] == "20.5°S, 110.5°W"
    check(-130, -110, -30.5, -10.5)
    page.press("canvas", "-")
    assert explorer.picture() == whole


def test_a_forecast_shows_its_zones_sums(explore, tmp_path, monkeypatch):
    table = simulated_panels(2, 10, "quarter")
    result = gf.forecast_panels(table, by=["sector", "region"], features=[], models=[])
    names, grid = result.design.panels.names, gf.Grid(178, 184, -32, -28, 1)
    shapes = np.array([box(178, -32, 180, -28), box(-179, -32, -176, -28)])
    zone = pd.factorize(result.design.panels.keys["region"])[0]
    zones = Regions("", names, zone, pd.DataFrame({"zone": ["west", MARKUP]}), shapes, grid, grid)
    study = ForecastStudy(MARKUP, True, result, {"rows_read": len(table)}, "a.csv", {}, [], [])
    monkeypatch.setattr(forecast_page, "_DRAWERS", {})
    forecast_page.write_forecast_report(replace(study, regions=[zones]), tmp_path)
    explorer, own = explore(tmp_path / "report.html", grid), np.array(names)[zone == 1]
    region = result.design.panels.keys["region"][zone == 1].iloc[0]
    landed = table[table["region"] == region].groupby("time")["catch"].sum()
    ahead = result.forecast.query("group in @own").groupby("time")["forecast"].sum()
    tested = result.predictions.query(
        "group in @own and model == 'selected' and split == 'test' and horizon == 1"
    )
    tested = tested.groupby("time")["predicted"].sum()
    errors = (100 * (tested / landed - 1)).dropna()

    assert len(own) == 2
    for layer, values in {
        "Observed": landed,
        "Forecast": ahead,
        "Error in the test": errors,
    }.items():
        for time, expected in ((0, values.mean()), (3, values.iloc[2])):
            explorer.choose(layer, time=time)
            name, value = explorer.read(182, -30)
            assert (name, number(value)) == (MARKUP, rounded(expected))
    assert explorer.read(180.5, -30) == []
    explorer.page.press("canvas", "ArrowRight")
    assert explorer.lines()[0] == "west"
