import json

import geopandas as gpd
import numpy as np
import pytest
import shapely
from shapely import box

import geofish as gf
from geofish.spatial.zones.globe import area_km2, extent

RING = [(170, 0), (180, 0), (-180, 0), (-170, 0), (-170, 10), (-180, 10), (180, 10), (170, 10)]


@pytest.mark.parametrize(
    "shape",
    [
        box(170, 0, -170, 10),
        box(170, 0, 190, 10),
        box(-190, 0, -170, 10),
        box(170, 0, 180, 10).union(box(-180, 0, -170, 10)),
        shapely.Polygon(RING),
        shapely.force_3d(box(170, 0, 190, 10)),
    ],
)
def test_a_box_across_180_is_20_degrees_wide(shape):
    (tidy,) = gf.read_zones(shape).geometry

    assert tidy.equals(box(170, 0, 180, 10).union(box(-180, 0, -170, 10)))
    assert extent(tidy) == (170, 190, 0, 10)


@pytest.mark.parametrize(
    ("shape", "square_degrees"),
    [
        (box(-180, -5, 180, 5), 3600),
        (box(0, -5, 360, 5), 3600),
        (box(100, 0, 290, 1), 190),
        (box(350, 0, 10, 1), 20),
        (box(-70, 0, 190, 1), 260),
        (box(100, 0, 370, 1), 270),
        (shapely.Polygon([*RING[:2], *RING[1:]]), 200),
        (shapely.Polygon([*RING[:3], (-180, -5), (-170, -5), (-170, 10), (170, 10)]), 250),
        (box(-180, 0, 180, 5).difference(box(-180, 1, -170, 2)), 1790),
        (shapely.Polygon([(lon, 80) for lon in range(-180, 180, 30)]), 3600),
        (shapely.Polygon(box(170, 0, -170, 10).exterior, [box(179, 4, -179, 6).exterior]), 196),
        (shapely.Polygon([(0, 0), (2, 2), (2, 0), (0, 2)]), 2),
        (shapely.MultiPolygon([box(0, 0, 2, 2), box(1, 1, 3, 3)]), 7),
    ],
)
def test_bands_caps_holes_and_invalid_shapes_keep_their_area(shape, square_degrees):
    (tidy,) = gf.read_zones(shape).geometry

    assert tidy.is_valid
    assert tidy.area == pytest.approx(square_degrees)
    assert gf.read_zones(tidy).geometry[0].equals(tidy)


def test_an_edge_that_could_go_either_way_is_refused():
    with pytest.raises(gf.InputError, match="either way"):
        gf.read_zones(box(20, 0, 290, 1))


def test_the_whole_earth_has_its_known_area():
    assert area_km2(box(-180, -90, 180, 90)) == pytest.approx(510_065_622)


@pytest.mark.parametrize("crs", [3857, 6933, 3832])
def test_a_projection_that_is_cut_at_180_makes_no_ring(crs):
    fiji = gpd.GeoSeries([box(170, -20, 190, -10)], crs=4326).to_crs(crs)

    assert gf.read_zones(fiji).geometry[0].area == pytest.approx(200)


def test_chosen_names_last_through_writing(tmp_path):
    columns = {"ZONE": ["N", "N", "S"], "code": [7.0, 8, 9], "fid": ["a", "b", "c"]}
    table = gpd.GeoDataFrame(columns, geometry=[box(n, 0, n + 1, 1) for n in range(3)])

    gf.write_zones(gf.read_zones(table, "code", select={7, 8}), tmp_path / "zones.gpkg")

    assert list(gf.read_zones(tmp_path / "zones.gpkg")["zone"]) == ["7", "8"]
    numbered = table[["geometry"]].assign(FMA=[1, 2, 3])
    assert gf.read_zones(numbered, select=1).total_bounds[0] == 0
    merged = table.rename(columns={"ZONE": "side", "fid": "name"}).dissolve("side")
    assert list(gf.read_zones(merged)["zone"]) == ["N", "S"]


@pytest.mark.parametrize("suffix", [".gpkg", ".shp", ".geojson"])
def test_a_projected_file_across_180_keeps_its_area(tmp_path, suffix):
    square = gpd.GeoDataFrame({"NAME": ["Taveuni"]}, geometry=[box(7e5, 8e6, 9e5, 82e5)], crs=32760)
    square.to_file(tmp_path / f"zones{suffix}")

    zones = gf.read_zones(tmp_path / f"zones{suffix}")

    assert list(zones["zone"]) == ["Taveuni"]
    assert extent(zones.geometry).east > 180
    assert area_km2(zones.geometry[0]) == pytest.approx(200**2, rel=0.002)


def test_metres_are_not_taken_for_degrees():
    utm = gpd.GeoSeries([box(5e5, 1e6, 6e5, 11e5)])

    with pytest.raises(gf.InputError, match=r"x from 500000 .*`crs`"):
        gf.read_zones(utm)
    assert gf.read_zones(utm, crs=32651).total_bounds[0] == pytest.approx(123)


def test_rows_of_one_name_are_joined_and_can_be_chosen():
    columns = {"id": ["1", "2", "3"], "Country name": ["Peru", "Fiji", "Peru"], "km": [1, 2, 3]}
    table = gpd.GeoDataFrame(columns, geometry=[box(n, 0, n + 1, 1) for n in range(3)])

    zones = gf.read_zones(table)

    assert dict(zip(zones["zone"], shapely.area(zones.geometry), strict=True)) == {
        "Peru": 2,
        "Fiji": 1,
    }
    assert "km" not in zones
    assert list(gf.read_zones(table, "ID", exclude=2)["zone"]) == ["1", "3"]
    assert list(gf.read_zones(table, select="fiji")["km"]) == [2]
    with pytest.raises(gf.InputError, match="Did you mean 'Peru'"):
        gf.read_zones(table, select="Per")


def test_what_is_not_an_area_is_named(tmp_path):
    with pytest.raises(gf.InputError, match="no area for buoy"):
        gf.read_zones({"bay": box(0, 0, 1, 1), "buoy": shapely.Point(0, 0)})
    (tmp_path / "zones.gpkg").write_text("not shapes")
    with pytest.raises(gf.InputError, match="as shapes"):
        gf.read_zones(tmp_path / "zones.gpkg")
    for layer in ("a", "b"):
        gpd.GeoSeries([box(0, 0, 1, 1)], crs=4326).to_file(tmp_path / "two.gpkg", layer=layer)
    with pytest.raises(gf.InputError, match="a, b; expected one"):
        gf.read_zones(tmp_path / "two.gpkg")


@pytest.mark.parametrize("suffix", [".gpkg", ".geojson"])
def test_the_real_fijian_zone_is_written_cut_at_180(data, tmp_path, suffix):
    source, path = data / "zones/eez_fiji.geojson", tmp_path / f"fiji{suffix}"
    ring = json.loads(source.read_text())["features"][0]["geometry"]["coordinates"][0]

    gf.write_zones(source, path)

    written = gpd.read_file(path)
    assert list(written["zone"]) == ["Fiji"]
    np.testing.assert_array_equal(written.total_bounds[::2], [-180, 180])
    assert written.geometry[0].area == pytest.approx(shapely.Polygon(ring).area)
    with pytest.raises(gf.StoreError, match="overwrite"):
        gf.write_zones(source, path)
