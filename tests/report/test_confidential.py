"""The rule of three, on simulated logbooks that are passed off as real."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

import geofish as gf
from geofish.records.confidential import as_confidential, shown_cells
from geofish.report import page
from geofish.report.figures import drivers
from geofish.report.spatial import residuals_of, seasonal_maps
from geofish.study.loading import load_recipe
from geofish.study.observations import study_records
from tests.helpers import months, write_study
from tests.report.test_explorer import unpacked

GRID = gf.Grid(170, 190, -20, 0, 1)
BOATS = ["Albatross", "Bonito", "Cormorant", "Dolphin"]


def write_logbook(folder, **changes):
    """In a row of six cells. The first two have one boat, under three spellings in the second."""
    recipe = write_study(folder, simulated=False, scenarios={}, **changes)
    generator, count = np.random.default_rng(0), 500
    column, step = generator.integers(6, size=count), generator.integers(60, size=count)
    boat = np.where(column < 2, 0, generator.integers(4, size=count))
    spelt = generator.choice(["Albatross", "ALBATROSS", "albatross"], count)
    sets = pd.DataFrame(
        {
            "date": months("2001-01", 60)[step] + pd.Timedelta(days=9),
            "lon": 182.5 + column + generator.uniform(-0.3, 0.3, count),
            "lat": -9.5,
            "hooks": 1000,
            "catch": generator.poisson(5 + 3 * boat),
            "boat": np.take(BOATS, boat),
        }
    )
    sets.insert(0, "Vessel Name", np.where(column == 1, spelt, sets["boat"]))
    sets.to_csv(folder / "logbook.csv", index=False)
    boats = np.zeros((60, 6, 4), bool)
    boats[step, column, boat] = True
    return recipe, boats


def test_a_report_shows_no_cell_or_step_of_under_three_vessels_and_names_none(
    tmp_path, monkeypatch
):
    recipe, boats = write_logbook(
        tmp_path, models=["glm"], features=["sst", "lon", "boat"], categorical=["boat"], by="boat"
    )
    seen = {}

    def explore(study, summary, explore=page.explore_maps):
        seen.update(study=study, summary=summary, packed=explore(study, summary))
        return seen["packed"]

    monkeypatch.setattr(page, "explore_maps", explore)
    monkeypatch.setattr(page, "_drawers", lambda *_: {})

    text = gf.run(recipe, tmp_path / "out").report.read_text()

    study, summary, packed = seen.values()
    (layer,) = (own for own in packed["layers"] if own["title"] == "Observations")
    is_shown = np.isfinite(unpacked(layer["values"]).reshape(61, 20, 20))
    expected = np.zeros_like(is_shown)
    expected[:, 10, 12:18] = np.vstack([boats.any(axis=0)[None], boats]).sum(axis=2) >= 3
    assert expected[1:].any()
    np.testing.assert_array_equal(is_shown, expected)
    rows = residuals_of(study, "glm")
    residuals = seasonal_maps(study, rows, rows["residual"].to_numpy())[""]
    for values in (np.isfinite([summary.observed["whole"], residuals]), [summary.shown_as_fished]):
        assert (values == expected[0]).all()
    assert "3 vessels or more" in text
    assert not [boat for boat in BOATS if boat in text]
    panels = drivers.dependence(study, summary).axes
    assert not [axes for axes in panels if "lon" in axes.get_xlabel().lower()]
    assert "Bonito" not in {tick.get_text() for axes in panels for tick in axes.get_xticklabels()}


@pytest.mark.parametrize(
    ("prepare", "first"),
    [({"aggregate": True}, 2), ({"climatology": True}, 2), ({"confidential": False}, None)],
)
def test_pooled_records_remember_their_vessels(tmp_path, prepare, first):
    recipe, _ = write_logbook(tmp_path, prepare=prepare)

    shown = shown_cells(study_records(load_recipe(recipe), None)[0], GRID)

    assert np.flatnonzero(shown[10]).tolist() == list(range(12 + first, 18) if first else range(20))


@given(st.lists(st.tuples(st.integers(0, 2), st.sampled_from([1, 2, 3, 4, None])), min_size=1))
def test_a_cell_needs_three_named_vessels_or_else_three_records(rows):
    records = pd.DataFrame(rows, columns=["cell", "vessel_id"])
    records = records.assign(lon=170.5 + records["cell"], lat=-19.5)
    cells = records.groupby("cell")["vessel_id"]

    for table, counts in (
        (records, cells.nunique()),
        (records.drop(columns="vessel_id"), cells.size()),
    ):
        shown = shown_cells(as_confidential(table), GRID)
        assert np.flatnonzero(shown).tolist() == counts.index[counts >= 3].tolist()
