import numpy as np
import pytest

from geofish.core.axes import chord_to_km, great_circle_km, unit_vectors
from geofish.spatial.nearest import nearest_places


@pytest.mark.parametrize("seed", range(12))
def test_each_cell_finds_the_place_that_trying_all_finds(seed):
    generator = np.random.default_rng(seed)
    span, max_km = [(0.05, 2), (4, 90), (85, 20_000)][seed % 3]
    rows, columns = generator.integers(1, 70, 2)
    lon = 180 + np.linspace(-2 * span, 2 * span, columns)
    lat = np.linspace(-span, span, rows)[:, None] + (80 if span < 5 else 0)
    places = generator.uniform([lon[0], lat.min()], [lon[-1], lat.max() + span / 20], (150, 2))
    places = np.repeat(places, 2, axis=0)
    is_wanted = generator.random((rows, columns)) < 0.7

    found, chords = nearest_places(
        unit_vectors(*places.T), unit_vectors(lon, lat), is_wanted, max_km
    )

    km = great_circle_km(lon[:, None], lat[..., None], *places.T)
    is_reached = is_wanted & (km.min(axis=-1) <= max_km)
    np.testing.assert_array_equal(found >= 0, is_reached)
    for measured in (chord_to_km(chords), np.take_along_axis(km, found[..., None], -1)[..., 0]):
        np.testing.assert_allclose(measured[is_reached], km.min(axis=-1)[is_reached], rtol=1e-6)


def test_no_places_leave_every_cell_without_one():
    cells = unit_vectors(np.arange(20.0), np.arange(3.0)[:, None])
    found, _ = nearest_places(np.zeros((0, 3)), cells, np.ones((3, 20), bool), 100)
    assert (found == -1).all()
