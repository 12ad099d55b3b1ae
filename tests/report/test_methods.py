from dataclasses import replace

import pandas as pd

from geofish.report.methods import method_rows
from geofish.report.odmap import by_section


def test_the_methods_are_filled_from_the_run(run):
    rows = {element: text for _, element, text in method_rows(run.study, run.summary)}
    logbook = pd.read_csv(run.folder.parent / "logbook.csv")
    matched = logbook.query("lon < 178 or (lon < 186 and -14 < lat < -2)")
    held = pd.read_csv(run.folder / "predictions.csv")
    held = held.query("model == 'selected' and split == 'test'")
    rmse = ((held["observed"] - held["predicted"]) ** 2).mean() ** 0.5

    assert rows["Location"] == "170°E to 170°W, 20°S to 0°. The boundary is that of 2 zone(s)."
    assert rows["Predictors"] == "Series: sst. Static: tracer."
    assert f"{400 - len(matched)} outside" in rows["Cleaning"]
    assert f"Test: {(matched['date'] >= '2005').sum()} records" in rows["Data partitioning"]
    assert "n_estimators 20" in rows["Model settings"]
    assert f"RMSE {rmse:#.3g}" in rows["Performance on test data"]
    assert "sst +3 °C" in rows["Transfer data"]
    assert "gridded" not in rows["Matching"]


def test_data_are_cited_and_a_missing_citation_is_asked_for(run):
    cube = run.study.cube.assign(sst=run.study.cube["sst"].assign_attrs(citation="An atlas."))
    study = replace(run.study, cube=cube, citations=["Coasts.", "An atlas."], is_simulated=False)

    rows = {row.element: row for row in method_rows(study, run.summary)}

    assert "sst.nc [2]." in rows["Predictor: sst"].text
    assert not rows["Predictor: sst"].is_for_author
    assert "citations for tracer," in rows["Sources of the predictors"].text
    assert rows["Sources of the predictors"].is_for_author


def test_an_added_row_joins_its_section_and_an_empty_one_is_left_out(run):
    added = [("Data", "Projections", "Three models."), ("Data", "Nothing", "")]

    sections = by_section([*method_rows(run.study, run.summary), *added])

    assert list(sections) == ["Overview", "Data", "Model", "Assessment", "Prediction"]
    assert sections["Data"][-1] == added[0]
