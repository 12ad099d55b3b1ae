import numpy as np
import pandas as pd
import pytest
from matplotlib.path import Path

from geofish.report.findings import describe_curve
from geofish.spatial.coast import land_rings


@pytest.mark.parametrize(
    ("values", "words"),
    [
        ([0, 5, 9.5, 10, 9.5, 5, 0], "is highest near 13.0 °C"),
        ([8.5, 9.5, 10, 5, 3, 1, 0], "is highest up to 12.0 °C"),
        ([0, 1, 3, 5, 7, 10, 10], "is highest from 15.0 °C up"),
        ([0, 10, 2, 0, 2, 10, 0], "has more than one peak"),
    ],
)
def test_a_curve_is_called_peaked_only_if_it_falls_on_both_sides(values, words):
    assert describe_curve(pd.Series(values, np.arange(10.0, 17)), "°C") == words


def test_the_coast_is_real_on_both_sides_of_180():
    rings = land_rings(130, 230, -50, 0)
    places = {
        "Alice Springs": (133.9, -23.7),
        "Viti Levu": (178, -17.8),
        "Savai'i": (187.55, -13.62),
        "Tasman Sea": (160, -38),
    }

    on_land = [
        name
        for name, place in places.items()
        if any(Path(ring).contains_point(place) for ring in rings)
    ]

    assert on_land == ["Alice Springs", "Viti Levu", "Savai'i"]
