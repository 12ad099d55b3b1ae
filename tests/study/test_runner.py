import hashlib
import json
import shutil
from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest
import xarray as xr

import geofish as gf
from geofish.cube import blocks
from geofish.study import fit_stage, outputs, stages
from tests.helpers import snapshot, variant, write_study


@pytest.fixture(scope="module")
def first_run(tmp_path_factory):
    folder = tmp_path_factory.mktemp("study")
    gf.run(write_study(folder), folder / "out")
    return folder


@pytest.fixture
def study(first_run, tmp_path):
    """The recipe, and a copy of the results of its first run."""
    shutil.copytree(first_run / "out", tmp_path / "out")
    return SimpleNamespace(recipe=first_run / "recipe.yaml", out=tmp_path / "out")


@pytest.fixture
def work(monkeypatch):
    """Counts of the blocks written and the comparisons made."""
    counts = {"blocks": 0, "fits": 0}

    def count(module, name, kind):
        function = getattr(module, name)

        def counted(*arguments, **options):
            counts[kind] += 1
            return function(*arguments, **options)

        monkeypatch.setattr(module, name, counted)

    count(blocks, "_write_block", "blocks")
    count(fit_stage, "compare", "fits")
    return counts


def test_a_run_writes_the_promised_files(study):
    maps, metrics = xr.open_zarr(study.out / "maps.zarr"), pd.read_csv(study.out / "metrics.csv")
    provenance = json.loads((study.out / "provenance.json").read_text())

    assert list(maps["scenario"].values) == ["baseline", "warmer"]
    assert maps["prediction"].dims == ("scenario", "time", "lat", "lon")
    assert maps["prediction"][:, :, :5, :5].isnull().all()
    assert maps["prediction"][:, :, 5:].notnull().all()
    assert ",".join(metrics) == "model,group,split,fold,horizon,class,metric,value"
    assert set(metrics["model"]) == {"xgboost", "selected", "climatology", "training_mean"}
    assert set(pd.read_csv(study.out / "predictions.csv")["split"]) == {
        "validation",
        "validation_shuffled",
        "test",
    }
    logbook = study.recipe.with_name("logbook.csv").read_bytes()
    assert provenance["inputs"][-1]["sha256"] == hashlib.sha256(logbook).hexdigest()
    assert "xarray" in provenance["libraries"]
    assert len(list((study.out / "figures").glob("*.png"))) == 15


def test_the_saved_model_and_cube_reproduce_the_scenario(study):
    model, cube = (
        gf.load_model(study.out / "models/selected.geofish"),
        gf.open_cube(study.out / "cube.zarr"),
    )

    warmer = gf.predict(model, cube.assign(sst=cube["sst"] + 2))

    np.testing.assert_array_equal(warmer, xr.open_zarr(study.out / "maps.zarr")["prediction"][1])


def test_the_findings_state_the_numbers_of_the_maps(study):
    maps = xr.open_zarr(study.out / "maps.zarr").load()
    area = np.cos(np.radians(maps["lat"])) * maps["fished"]
    before, after = maps["prediction"].weighted(area).mean(["time", "lat", "lon"]).values

    findings = " ".join(gf.run(study.recipe, study.out).findings)

    assert f"goes from {before:#.3g} to {after:#.3g} catch per 1,000 hooks" in findings
    assert "beats the climatology baseline" in findings
    assert "Held fixed: chl" in findings


def test_an_unchanged_rerun_does_nothing(study, work):
    before = snapshot(study.out)

    assert gf.run(study.recipe, study.out).was_up_to_date

    assert work == {"blocks": 0, "fits": 0}
    assert snapshot(study.out) == before


def test_another_scenario_costs_only_its_own_maps(study, work):
    gf.run(
        variant(study.recipe, scenarios={"warmer": None, "poorer": {"chl": {"scale": 0.5}}}),
        study.out,
    )

    # Five years of prediction, change, extrapolation and blame.
    assert work == {"blocks": 20, "fits": 0}
    assert [path.name for path in (study.out / "figures").glob("scenario*")] == [
        "scenario_1_poorer.png"
    ]


def test_a_changed_amount_under_the_same_name_is_recomputed(study):
    gf.run(variant(study.recipe, scenarios={"warmer": {"sst": {"add": 0}}}), study.out)

    assert abs(xr.open_zarr(study.out / "maps.zarr")["change"]).max() == 0


def test_edited_records_refit_the_model_but_keep_the_cube(tmp_path, work):
    recipe = write_study(tmp_path, scenarios={})
    gf.run(recipe, tmp_path / "out")
    before = xr.open_zarr(tmp_path / "out/maps.zarr")["prediction"].mean().compute()
    chunk = (tmp_path / "out/cube.zarr/sst/c/0/0/0").stat()
    pd.read_csv(tmp_path / "logbook.csv").assign(hooks=2000).to_csv(
        tmp_path / "logbook.csv", index=False
    )

    gf.run(recipe, tmp_path / "out")

    assert work["fits"] == 2
    assert (tmp_path / "out/cube.zarr/sst/c/0/0/0").stat().st_mtime_ns == chunk.st_mtime_ns
    after = xr.open_zarr(tmp_path / "out/maps.zarr")["prediction"].mean().compute()
    assert after.item() == pytest.approx(before.item() / 2, rel=0.02)


def test_lost_outputs_are_made_again(study, work):
    before = snapshot(study.out)
    (study.out / "metrics.csv").unlink()
    (study.out / "maps.zarr/prediction/c/1/0/0/0").unlink()

    gf.run(study.recipe, study.out)

    assert work == {"blocks": 1, "fits": 0}
    assert (study.out / "metrics.csv").read_bytes() == before[study.out / "metrics.csv"]


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"variables": {"sst": {"path": "sts.nc"}}}, "Did you mean 'sst.nc'"),
        ({"variables": {"sst": {"variable": "temp"}}}, "Variable 'sst': .* has no variable 'temp'"),
        ({"variables": {"sst": {"units": "K"}}}, "said to be in 'K'"),
        ({"variables": {"sst": {"depth": 150}}}, "no depth axis"),
        ({"grid": {"south": 10, "north": 20}}, "lies outside the data"),
        ({"period": {"end": 2007}}, "lacks 24 month"),
        ({"grid": {"north": -15}}, "No record lies in the study"),
        ({"validation": {"test": {"start": 2006}}}, "no record to test on"),
        ({"models": ["xgbost"]}, "Did you mean 'xgboost'"),
        ({"target": "weight"}, "Unknown target"),
        ({"features": ["sst", "wind"]}, "Unknown feature 'wind'"),
        ({"features": ["chl"]}, "does not use"),
        ({"features": ["sst", "month"], "period": {"step": "year"}}, "changes within"),
        ({"period": {"start": "2001-07"}, "report": {"year": 2001}}, "all of it"),
        ({"records": None}, "geofish cube"),
        ({"records": {"columns": {"catch": "kg"}}}, "no column 'kg'"),
    ],
)
def test_a_mistake_stops_before_any_work_and_touches_nothing(study, work, changes, message):
    before = snapshot(study.out)

    with pytest.raises(gf.GeofishError, match=message):
        gf.run(variant(study.recipe, **changes), study.out)

    assert work == {"blocks": 0, "fits": 0}
    assert snapshot(study.out) == before


@pytest.mark.parametrize(("module", "name"), [(stages, "write_report"), (outputs.shutil, "move")])
@pytest.mark.thorough(but="write_report")
def test_an_interrupted_run_resumes(study, work, monkeypatch, module, name):
    recipe, before = variant(study.recipe, period={"start": 2002}), snapshot(study.out)

    def interrupt(*arguments):
        raise KeyboardInterrupt

    with monkeypatch.context() as patch:
        patch.setattr(module, name, interrupt)
        with pytest.raises(KeyboardInterrupt):
            gf.run(recipe, study.out)
    assert name == "move" or snapshot(study.out) == before
    done = dict(work)

    gf.run(recipe, study.out)

    assert work == done
    assert xr.open_zarr(study.out / "maps.zarr").sizes["time"] == 48
    assert "2002-01 to 2005-12" in (study.out / "report.html").read_text()


@pytest.mark.parametrize(
    "name", ["report.html", "figures/skill.png", "models", "cube.zarr/notes.txt"]
)
def test_someone_elses_file_stops_the_run(first_run, tmp_path, work, name):
    (tmp_path / name).parent.mkdir(exist_ok=True)
    (tmp_path / name).write_text("mine")

    with pytest.raises(gf.StoreError, match=name.split("/")[0]):
        gf.run(first_run / "recipe.yaml", tmp_path)

    assert work == {"blocks": 0, "fits": 0}
    assert (tmp_path / name).read_text() == "mine"


def test_an_edited_output_is_kept_and_so_are_files_beside_it(study):
    (study.out / "figures/mine.png").write_text("mine")
    (study.out / "metrics.csv").write_text("my notes")

    with pytest.raises(gf.StoreError, match="has been edited"):
        gf.run(study.recipe, study.out)
    (study.out / "metrics.csv").rename(study.out / "notes.csv")
    gf.run(study.recipe, study.out)

    assert (study.out / "figures/mine.png").read_text() == "mine"
    assert (study.out / "notes.csv").read_text() == "my notes"


def test_other_maps_do_not_replace_a_runs(study):
    with pytest.raises(gf.StoreError, match="exists"):
        gf.write_maps(gf.open_cube(study.out / "cube.zarr"), study.out / "maps.zarr")


def test_two_runs_cannot_share_a_folder(study):
    with (
        outputs.OutputFolder(study.out).writing(),
        pytest.raises(gf.StoreError, match="Another geofish run"),
    ):
        gf.run(variant(study.recipe, seed=1), study.out)


@pytest.mark.rendered
def test_users_text_stays_text(study):
    markup = "<script>alert(1)</script> $\\frac{$ ../.."

    gf.run(variant(study.recipe, title=markup, scenarios={markup: {"sst": {"add": 1}}}), study.out)

    html = (study.out / "report.html").read_text()
    assert "<script>" not in html
    assert "&lt;script&gt;alert(1)" in html
    assert (study.out / "figures/scenario_2__script_alert_1_script_frac.png").exists()


def test_a_model_of_noise_is_not_said_to_beat_a_noisier_baseline(tmp_path):
    recipe = write_study(
        tmp_path, features=["sst"], validation={"test": {"start": 2003, "end": 2003}}
    )
    generator = np.random.default_rng(0)
    noise = {"date": generator.choice(pd.date_range("2001", "2005-12-31"), 4000), "hooks": 1000}
    noise |= {"lat": generator.uniform(-15, 0, 4000), "lon": generator.uniform(170, 190, 4000)}
    logbook = pd.DataFrame(noise).assign(catch=generator.poisson(9, 4000))
    logbook[logbook["date"].dt.month > 2].to_csv(tmp_path / "logbook.csv", index=False)

    results = gf.run(recipe, tmp_path / "out")

    _, skill, *derived, _, _, limits = results.findings
    assert "has shown no skill" in skill
    assert "lower than the baseline's" in skill
    assert ["Unproven" in finding for finding in derived] == [True] * 3
    assert "No training record is from January, February;" in limits
    assert "2001-03 to 2002-12 and 2004-03 to 2005-12" in results.report.read_text()


def test_a_model_that_is_worse_than_the_baseline_is_reported_so(study):
    results = gf.run(variant(study.recipe, target="lat", features=["sst"]), study.out)

    assert "does worse than the climatology baseline" in results.findings[1]


def test_two_grounds_are_not_reported_as_one(tmp_path):
    recipe = write_study(
        tmp_path,
        features=["sst"],
        grid={"west": 170, "east": 190, "south": -15, "north": 0, "resolution": 1},
    )
    logbook = pd.concat(
        [pd.read_csv(tmp_path / "logbook.csv").assign(lon=lon) for lon in (171.5, 175.5)]
    )
    is_ground = ~logbook["lat"].between(-13, -2)
    logbook = logbook.assign(catch=5 + 20 * is_ground)
    pd.concat(
        [logbook.assign(date=logbook["date"].str[:5] + month) for month in ("01-10", "07-10")]
    ).to_csv(tmp_path / "logbook.csv", index=False)

    _, _, where, *_ = gf.run(recipe, tmp_path / "out").findings

    assert "themselves, between 15°S and 13°S, and between 2°S and 0°" in where


@pytest.mark.parametrize(
    ("changes", "dims"),
    [
        ({"target": "presence", "variables": {"sst": {"lags": [1]}}}, ("time",)),
        ({"period": {"step": "quarter"}, "features": ["sst", "chl", "lat", "quarter"]}, ("time",)),
        ({"grades": {"quantiles": [0.4, 0.7]}, "report": {"year": 2003}}, ("class", "time")),
        (
            {
                "models": ["gwr", "geographical_forest"],
                "validation": {"test": {"start": None, "share": 0.2}},
            },
            ("time",),
        ),
        ({"models": ["hsi", "water_types"], "validation": {"test": False, "folds": 3}}, ("time",)),
        ({"period": {"step": "year"}, "grid": {"resolution": 5}}, ("time",)),
        ({"variables": {"sst": {"climatology": True}}}, ("month",)),
    ],
)
@pytest.mark.rendered
@pytest.mark.thorough(but="changes[02]")
def test_other_kinds_of_study_run_to_a_report(study, changes, dims):
    results = gf.run(variant(study.recipe, **changes), study.out)

    assert xr.open_zarr(study.out / "maps.zarr")["prediction"].dims[1:-2] == dims
    assert "nan" not in " ".join(results.findings).split()
    assert ("AUC" in results.findings[1]) == bool({"target", "grades"} & set(changes))


@pytest.mark.thorough
def test_shuffled_labels_score_at_chance_through_a_whole_run(tmp_path):
    boosting = {"settings": {"n_estimators": 20}, "tune": {"trials": 2, "folds": 2}}
    models = {"xgboost": boosting, "gam": None, "knn": {"by": "quarter"}}
    recipe = write_study(
        tmp_path,
        models=models,
        grades={"quantiles": 0.5, "by": "month"},
        screen={"backward": True},
        scaling="quantile",
        validation={"test": {"start": 2005}, "folds": 3, "group": "all"},
        scenarios={},
    )
    logbook = pd.concat([pd.read_csv(tmp_path / "logbook.csv")] * 5)
    logbook["catch"] = np.random.default_rng(7).permutation(logbook["catch"])
    logbook.assign(hooks=1000 + np.arange(2000) % 7).to_csv(tmp_path / "logbook.csv", index=False)

    results = gf.run(recipe, tmp_path / "out")

    scores = pd.read_csv(tmp_path / "out/metrics.csv").query("metric == 'auc' and split != 'train'")
    np.testing.assert_allclose(scores[scores["fold"].isna()]["value"], 0.5, atol=0.07)
    assert "has shown no skill" in results.findings[1]


@pytest.mark.thorough
def test_the_test_years_catches_change_no_saved_model(tmp_path):
    recipe = write_study(
        tmp_path,
        models={"gam": {"tune": {"trials": 2, "folds": 2}}, "water_types": None},
        grades={"quantiles": 0.5},
    )
    logbook, cube = pd.read_csv(tmp_path / "logbook.csv"), tmp_path / "first/cube.zarr"
    gf.run(recipe, tmp_path / "first")
    logbook.assign(
        catch=logbook["catch"].mask(logbook["date"] >= "2005", logbook["lon"].round())
    ).to_csv(tmp_path / "logbook.csv", index=False)

    gf.run(recipe, tmp_path / "second")

    for name in ("gam", "water_types", "selected"):
        first, second = (
            gf.load_model(tmp_path / out / f"models/{name}.geofish") for out in ("first", "second")
        )
        assert first.training == second.training
        np.testing.assert_array_equal(
            *(gf.predict(model, gf.open_cube(cube)) for model in (first, second))
        )


def test_fleets_stay_apart_when_pooled_and_are_mapped_at_the_stated_one(tmp_path):
    recipe = write_study(
        tmp_path,
        categorical={"fleet": "=NA"},
        prepare={"aggregate": True},
        validation={"folds": 2, "group": "fleet"},
    )
    logbook = pd.read_csv(tmp_path / "logbook.csv")
    fleets = [
        logbook.assign(fleet="007"),
        logbook[:300].assign(fleet="=NA", catch=logbook["catch"] + 30),
    ]
    pd.concat(fleets).to_csv(tmp_path / "logbook.csv", index=False)

    results = gf.run(recipe, tmp_path / "out")

    assert xr.open_zarr(tmp_path / "out/maps.zarr")["prediction"].min() > 21
    assert "The maps are for fleet =NA" in results.findings[-1]
    assert ",'=NA," in (tmp_path / "out/metrics.csv").read_text()


def test_without_zeros_the_rate_is_called_so_and_their_cells_stay_fished(study):
    fished = xr.open_zarr(study.out / "maps.zarr")["fished"].values

    results = gf.run(variant(study.recipe, prepare={"drop_zeros": True}), study.out)

    maps = xr.open_zarr(study.out / "maps.zarr")
    np.testing.assert_array_equal(maps["fished"], fished)
    assert "where it is not zero" in maps["prediction"].attrs["long_name"]
    assert "catch rate where it is not zero averages" in results.findings[2]


def test_a_scenario_of_a_screened_out_variable_is_refused(study):
    recipe = variant(
        study.recipe,
        screen={"relevance": 0.15, "keep": "sst"},
        scenarios={"poorer": {"chl": {"scale": 0.5}}},
    )

    with pytest.raises(gf.RecipeError, match="uses only sst"):
        gf.run(recipe, study.out)


@pytest.mark.thorough
def test_an_edited_run_is_mapped_again_without_a_new_fit(tmp_path, work):
    recipe = write_study(tmp_path, scenarios={"other": {"sst": {"replace": "other.nc"}}})
    sst = xr.load_dataarray(tmp_path / "sst.nc")
    changes = []

    for warming in (0, 2):
        (sst + warming).assign_attrs(units="degC").to_netcdf(tmp_path / "other.nc")
        gf.run(recipe, tmp_path / "out")
        changes.append(float(abs(xr.open_zarr(tmp_path / "out/maps.zarr")["change"]).max()))

    assert changes[0] == 0 < 5 < changes[1]
    assert work["fits"] == 1
