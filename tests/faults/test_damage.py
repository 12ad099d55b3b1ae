"""Damaged files give the right values or a clear error, and what geofish made it makes again."""

import gzip
import zipfile

import netCDF4
import numpy as np
import pytest
import xarray as xr

import geofish as gf
from geofish.sources.classic import require_whole
from tests.faults.studies import differences, flip, results_in
from tests.helpers import field, habitat_table, months, series, snapshot


@pytest.mark.parametrize(("store", "variable"), [("cube", "sst"), ("maps", "prediction")])
@pytest.mark.thorough(but="maps")
def test_a_damaged_chunk_is_an_error_and_then_the_only_one_redone(study, work_of, store, variable):
    study = study()
    flip(min(snapshot(study.out / f"{store}.zarr" / variable / "c")))
    (study.out / "report.html").unlink()

    with pytest.raises(gf.StoreError, match=f"A chunk of '{variable}'.*Run the command"):
        gf.run(study.recipe, study.out)

    assert work_of(study.recipe, study.out) == {store: 1}
    assert differences(results_in(study.out), study.results) == []


def test_no_flipped_bit_in_a_cubes_arrays_changes_a_value_or_a_label(tmp_path):
    cube = series([1, 2, 3], months("2000", 3), "sst", {"units": "degC"}).to_dataset()
    gf.write_cube(cube, tmp_path / "a.zarr")
    chunks = [file for file in snapshot(tmp_path) if "c" in file.relative_to(tmp_path).parts]
    assert len(chunks) == 4

    for file in chunks:
        for place in (0, 0.5, 0.7, 0.99):
            flip(file, place)
            with pytest.raises(gf.StoreError, match="damaged"):
                gf.open_cube(tmp_path / "a.zarr").load()
            flip(file, place)


@pytest.mark.parametrize(
    ("kind", "pattern", "work"),
    [
        ("habitat", "fit/results/models/glm.geofish", {"fit": 1}),
        ("habitat", "position/summary.json", {"refit": 1}),
        ("index", "hashes.json", {}),
        ("forecast", "searches/*.json", {"search": 1}),
    ],
)
def test_kept_work_that_is_damaged_is_done_again(study, work_of, kind, pattern, work):
    study = study(kind)
    flip(min((study.out / ".geofish").glob(pattern)), 0.9)
    (study.out / "report.html").unlink()

    assert work_of(study.recipe, study.out) == work
    assert differences(results_in(study.out), study.results) == []


def test_without_a_sound_list_of_its_own_files_geofish_replaces_none(study):
    study = study("index")
    flip(study.out / ".geofish/outputs.json")
    before = snapshot(study.out)

    with pytest.raises(gf.StoreError, match=r"outputs\.json is damaged\. Move that away"):
        gf.run(study.recipe, study.out)
    assert snapshot(study.out) == before


def test_a_model_file_that_is_damaged_anywhere_is_refused_or_predicts_the_same(tmp_path):
    table, path = habitat_table(60), tmp_path / "a.geofish"
    model = gf.fit(table, model="glm")
    model.save(path)
    whole, expected, refused = path.read_bytes(), gf.predict(model, table), 0
    # The zip's own directory, at the end, has no checksum.
    places = [*range(0, len(whole), 37), *range(len(whole) - 200, len(whole))]

    for place in places:
        path.write_bytes(whole[:place] + bytes([whole[place] ^ 0x41]) + whole[place + 1 :])
        try:
            loaded = gf.load_model(path)
        except gf.InputError:
            refused += 1
        else:
            assert gf.predict(loaded, table).equals(expected)
    assert refused > len(places) / 2

    for size in (0, 10, len(whole) // 2, len(whole) - 1):
        path.write_bytes(whole[:size])
        with pytest.raises(gf.InputError, match="cut short"):
            gf.load_model(path)


@pytest.mark.parametrize("kind", ["NETCDF3_CLASSIC", "NETCDF3_64BIT_OFFSET", "NETCDF3_64BIT_DATA"])
@pytest.mark.parametrize(("steps", "names"), [(3, "ab"), (None, "a"), (None, "ab")])
def test_a_classic_netcdf_is_refused_exactly_when_it_has_lost_a_value(tmp_path, kind, steps, names):
    path = tmp_path / "a.nc"
    with netCDF4.Dataset(path, "w", format=kind) as file:
        # Deleting it leaves a gap after the header, as NCO and CDO do on purpose.
        file.history = "x" * 300
        file.createDimension("time", steps)
        file.createDimension("x", 3)
        for name in names:
            file.createVariable(name, "i2", ("time", "x")).units = "°C"
        for name in names:
            file[name][:3] = np.full((3, 3), 257)
        del file.history
    whole = path.read_bytes()
    last = whole.rindex(b"\x01\x01") + 2

    path.write_bytes(whole[:last])
    require_whole(path)
    for size in [*range(4, last, 7), last - 1]:
        path.write_bytes(whole[:size])
        with pytest.raises(gf.InputError, match="cut short"):
            require_whole(path)


def _written(name, folder):
    values = np.random.default_rng(0).uniform(1, 2, (3, 20, 20))
    maps = field(values, np.arange(20), np.arange(20), "prediction", time=months("2000", 3))
    path = folder / name
    if name == "classic.nc":
        maps.to_netcdf(path, format="NETCDF3_64BIT", unlimited_dims="time")
    elif path.suffix in (".nc", ".tif"):
        gf.write_maps(maps, path)
    elif path.suffix == ".gz":
        path.write_bytes(gzip.compress(_written("a.nc", folder).read_bytes()))
    else:
        with zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED) as archive:
            archive.write(_written("a.nc", folder), "a.nc")
    return path


@pytest.mark.parametrize("name", ["classic.nc", "a.nc", "a.tif", "a.nc.gz", "a.zip"])
def test_a_field_cut_short_anywhere_is_refused_by_name(tmp_path, name):
    whole = _written(name, tmp_path).read_bytes()
    assert gf.open_field(tmp_path / name).min() >= 1

    for size in (0, 3, 100, len(whole) // 3, len(whole) * 9 // 10, len(whole) - 8):
        (path := tmp_path / f"{size}-{name}").write_bytes(whole[:size])
        with pytest.raises(gf.InputError, match=path.name):
            gf.open_field(path).load()


@pytest.mark.parametrize("name", ["a.xlsx", "a.csv.zip", "a.csv.gz"])
def test_a_packed_table_that_is_damaged_anywhere_is_refused_or_reads_the_same(tmp_path, name):
    table, path = habitat_table(5)[["time", "lat", "lon", "cpue"]], tmp_path / name
    (table.to_excel if path.suffix == ".xlsx" else table.to_csv)(path, index=False)
    expected, refused = gf.read_records(path), 0

    for place in np.linspace(0, 0.99, 25):
        flip(path, place)
        try:
            assert gf.read_records(path).equals(expected)
        except gf.InputError:
            refused += 1
        flip(path, place)
    assert refused > 12


def test_an_unpacked_copy_that_is_cut_short_is_unpacked_again(tmp_path, cache):
    path = _written("a.nc.gz", tmp_path)
    expected = gf.open_field(path).load()
    (copy,) = cache.rglob("a.nc")
    copy.write_bytes(copy.read_bytes()[:1000])

    xr.testing.assert_equal(gf.open_field(path), expected)


def test_a_cache_that_cannot_be_written_to_says_how_to_name_another(tmp_path, monkeypatch):
    path = _written("a.nc.gz", tmp_path)
    monkeypatch.setenv("GEOFISH_CACHE", str(path))

    with pytest.raises(gf.StoreError, match=r"Cannot write to the cache.*GEOFISH_CACHE"):
        gf.open_field(path)
