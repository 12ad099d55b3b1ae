from itertools import combinations

import numpy as np
import pytest
import shapely
from pyproj import Geod
from shapely import box

import geofish as gf
from geofish.core.grid import Box
from geofish.spatial.coast import land_polygons

GEOD = Geod(ellps="WGS84")
LANDLOCKED = "Cordillera Administrative Region (CAR)"
NO_OTHER_LAND = box(-30.01, -40, -30, -39.99)


def geodesic_km(lon, lat, land, spacing=0.002):
    """From each point to the nearest of very many along the outline of some land."""
    shore = shapely.get_coordinates(shapely.segmentize(shapely.boundary(land), spacing))
    nearest = []
    for x, y in zip(lon, lat, strict=True):
        east = ((shore[:, 0] - x + 180) % 360 - 180) * np.cos(np.radians((shore[:, 1] + y) / 2))
        rough = np.hypot(east, shore[:, 1] - y)
        near = shore[rough <= 1.15 * rough.min()]
        nearest.append(GEOD.inv(*np.broadcast_arrays(x, y, *near.T))[2].min() / 1000)
    return np.array(nearest)


def along_outline(shape, count=150):
    points = shapely.line_interpolate_point(
        shape.boundary, np.linspace(0, 1, count), normalized=True
    )
    lon, lat = shapely.get_coordinates(points).T
    return lon[np.abs(lon) < 180], lat[np.abs(lon) < 180]


@pytest.fixture(scope="module")
def philippines(data):
    return gf.read_zones(data / "zones/philippine_regions.geojson")


@pytest.mark.parametrize("km", [15, 370.4])
@pytest.mark.parametrize("place", ["philippines", "fiji", "shetland", "svalbard"])
@pytest.mark.thorough(but="fiji|shetland|svalbard-15")
def test_widths_are_geodesic_on_real_coasts(philippines, place, km):
    boxes = {
        "fiji": (176, 182, -20, -15),
        "shetland": (-2, 0, 59.8, 61),
        "svalbard": (10, 30, 78, 81),
    }
    if place == "philippines":
        land = shapely.union_all(philippines.geometry)
    else:
        islands = land_polygons(Box(*boxes[place]))
        land = shapely.union_all(islands[shapely.area(islands) < 100])

    (band,) = gf.coastal_zones(land, km, from_km=km / 2, land=NO_OTHER_LAND).geometry

    measured = geodesic_km(*along_outline(band), land)
    is_outer = measured > 0.75 * km
    assert 30 < is_outer.sum() < 120
    np.testing.assert_allclose(measured, np.where(is_outer, km, km / 2), rtol=0.003)


def test_a_buffer_may_hold_the_pole():
    (zone,) = gf.coastal_zones(box(10, 88, 12, 88.1), 370.4).geometry

    assert zone.contains(shapely.Point(-170, 89))
    lon, lat = along_outline(zone)
    measured = geodesic_km(lon[lat < 90], lat[lat < 90], box(10, 88, 12, 88.1))
    np.testing.assert_allclose(measured[measured > 1], 370.4, rtol=0.003)


@pytest.mark.parametrize(("lon", "lat", "seed"), [(179.8, -5, 0), (-30, 60, 1), (-180, 45, 2)])
def test_each_place_goes_to_the_nearest_region(lon, lat, seed):
    generator = np.random.default_rng(seed)
    corners = generator.uniform(-1, 1, (3, 2)) * 0.3 + [
        (lon - 1, lat),
        (lon, lat + 1),
        (lon + 1, lat),
    ]
    islands = {f"isle {n}": box(*xy, *(xy + 0.3)) for n, xy in enumerate(corners)}
    islands["twin"] = shapely.affinity.translate(islands["isle 0"], 0, -0.3)
    x, y = generator.uniform([lon - 3, lat - 2], [lon + 3, lat + 3], (400, 2)).T

    zones = gf.coastal_zones(islands, 100)

    km = np.array([geodesic_km(x, y, island) for island in islands.values()])
    is_sea = ~shapely.contains_xy(shapely.union_all(list(islands.values())), x, y)
    expected = (km == km.min(axis=0)) & (km < 100) & is_sea
    is_clear = (np.diff(np.sort(km, axis=0)[:2], axis=0)[0] > 1) & (abs(km.min(axis=0) - 100) > 0.3)
    found = np.array(
        [shapely.contains_xy(zone, (x + 180) % 360 - 180, y) for zone in zones.geometry]
    )
    np.testing.assert_array_equal(found[:, is_clear], expected[:, is_clear])
    assert expected[:, is_clear].any(axis=1).all()


@pytest.mark.parametrize("west", [-140, 179.9, 179.95, -180])
def test_the_area_around_a_square_island_is_the_hand_calculation(west):
    side = GEOD.inv(-140, 0, -139.9, 0)[2] / 1000

    zones = gf.coastal_zones(box(west, 0, west + 0.1, 0.1), 15)

    assert zones["area_km2"][0] == pytest.approx(4 * side * 15 + np.pi * 15**2, rel=0.003)


@pytest.mark.thorough
def test_philippine_municipal_waters_share_the_sea_without_gap_or_overlap(philippines):
    with pytest.raises(gf.InputError, match=r"no coast in Cordillera.*`exclude`"):
        gf.coastal_zones(philippines)

    zones = gf.coastal_zones(philippines, exclude=LANDLOCKED)

    land = shapely.union_all(philippines.geometry)
    assert len(zones) == 16
    assert zones.is_valid.all()
    assert max(a.intersection(b).area for a, b in combinations([*zones.geometry, land], 2)) < 1e-9
    assert zones["area_km2"].sum() == pytest.approx(gf.coastal_zones(land)["area_km2"][0], rel=1e-4)
    alone = gf.coastal_zones(philippines, select=zones["zone"][2])
    assert alone["area_km2"][0] == pytest.approx(zones["area_km2"][2], rel=1e-3)


def test_manila_has_offshore_water_only_if_zones_overlap(philippines, data):
    path = data / "zones/land_and_eez_philippines_peru.geojson"
    options = {
        "from_km": 15,
        "within": gf.read_zones(path, select="Philippines"),
        "exclude": LANDLOCKED,
    }
    with pytest.raises(gf.InputError, match="Philippines, Peru; expected one"):
        gf.coastal_zones(philippines, None, within=path)
    with pytest.raises(gf.InputError, match=r"zone of National Capital .* is empty.*`overlap`"):
        gf.coastal_zones(philippines, None, **options)

    zones = gf.coastal_zones(philippines, 370.4, overlap=True, **options)

    assert len(zones) == 16
    whole = shapely.union_all(zones.geometry)
    assert whole.difference(options["within"].geometry[0]).area < 1e-9
    assert whole.distance(shapely.union_all(philippines.geometry)) == pytest.approx(
        0.135, abs=0.002
    )


def test_a_wide_limit_sees_far_neighbours_and_far_land():
    islands = {"a": box(-150, -1, -149, 0), "b": box(-120, -1, -119, 0)}

    (zone,) = gf.coastal_zones(islands, None, within=box(-152, -3, -117, 2), select="a").geometry
    (tasman,) = gf.coastal_zones(
        box(170, -31, 171, -30), None, within=box(110, -40, 175, -10)
    ).geometry

    assert zone.bounds[2] == pytest.approx(-134.5, abs=0.05)
    assert not tasman.contains(shapely.Point(135, -25))


def test_nested_regions_keep_their_coasts_if_they_may_overlap():
    regions = {"country": box(-150, -41, -148, -40), "province": box(-150, -41, -149, -40)}
    with pytest.raises(gf.InputError, match="country and province overlap"):
        gf.coastal_zones(regions)

    nested = gf.coastal_zones(regions, overlap=True)["area_km2"]

    assert nested[0] == pytest.approx(gf.coastal_zones(regions["country"])["area_km2"][0])


def test_other_countries_land_is_removed(philippines):
    (zone,) = gf.coastal_zones(philippines, 370.4, select="MIMAROPA Region", overlap=True).geometry

    borneo, sea = shapely.Point(116.6, 6), shapely.Point(115.6, 6.5)
    assert (zone.contains(borneo), zone.contains(sea)) == (False, True)


@pytest.mark.parametrize("options", [{"km": 15_000}, {"km": 10, "from_km": 15}, {"km": None}])
def test_impossible_distances_fail(options):
    with pytest.raises(gf.InputError, match="`km`"):
        gf.coastal_zones(box(0, 0, 1, 1), **options)
