"""The colours as seen without red or without green cones.

The simulation is that of Machado, Oliveira and Fernandes (2009) at full severity, in linear RGB.
Distances are CIE76, in which about 2 is just noticeable.
"""

import cmocean
import matplotlib
import numpy as np
import pytest
from matplotlib.colors import to_rgba_array
from scipy.spatial.distance import pdist

from geofish.core.quantities import QUANTITIES
from geofish.report.drawing import LAND, NO_DATA
from geofish.report.explorer.layers import LAYERS
from geofish.report.figures import layout

VISIONS = {
    "usual": np.eye(3),
    "protanopia": [
        [0.152286, 1.052583, -0.204868],
        [0.114503, 0.786281, 0.099216],
        [-0.003882, -0.048116, 1.051998],
    ],
    "deuteranopia": [
        [0.367322, 0.860646, -0.227968],
        [0.280085, 0.672501, 0.047413],
        [-0.011820, 0.042940, 0.968881],
    ],
}
TO_XYZ = np.array([[0.4124, 0.3576, 0.1805], [0.2126, 0.7152, 0.0722], [0.0193, 0.1192, 0.9505]])
APART = 15
_OF_VALUES = (layout.outcome_colours, layout.signed_colours, *(row.colours for row in LAYERS))
SCALES = {
    scale.name: scale
    for scale in (
        *(colours(np.arange(9.0))["cmap"] for colours in _OF_VALUES),
        *(getattr(cmocean.cm, quantity.colours) for quantity in QUANTITIES.values()),
        matplotlib.colormaps["coolwarm"],
    )
}


def seen(colours, vision):
    """In CIELAB."""
    rgb = to_rgba_array(colours)[:, :3]
    linear = np.where(rgb <= 0.04045, rgb / 12.92, ((rgb + 0.055) / 1.055) ** 2.4)
    xyz = np.clip(linear @ np.transpose(VISIONS[vision]), 0, 1) @ TO_XYZ.T / TO_XYZ.sum(axis=1)
    x, y, z = np.where(xyz > 0.008856, np.cbrt(xyz), 7.787 * xyz + 16 / 116).T
    return np.c_[116 * y - 16, 500 * (x - y), 200 * (y - z)]


def test_the_simulation_merges_colours_that_are_known_to_be_confused():
    orange_and_green = ["tab:orange", "tab:green"]

    np.testing.assert_allclose(seen(["red"], "usual"), [[53.2, 80.1, 67.2]], atol=0.1)
    assert pdist(seen(orange_and_green, "usual")) > 80
    assert pdist(seen(orange_and_green, "protanopia")) < 5


@pytest.mark.parametrize("vision", VISIONS)
def test_categories_stay_apart(vision):
    on_maps = [*layout.PALETTE, LAND, NO_DATA, "white"]
    in_charts = [layout.BLUE, layout.GREY, layout.ORANGE, layout.PURPLE]

    assert pdist(seen(on_maps, vision)).min() > APART
    assert pdist(seen(in_charts, vision)).min() > APART


@pytest.mark.parametrize("vision", VISIONS)
@pytest.mark.parametrize("name", SCALES)
def test_a_scale_keeps_its_order_and_no_two_of_its_fifths_look_alike(name, vision):
    lightness = seen(SCALES[name](np.linspace(0, 1, 17)), vision)[:, 0]

    for half in (np.diff(lightness[:8]), np.diff(lightness[9:])):
        assert np.all(half > 0) or np.all(half < 0)
    assert pdist(seen(SCALES[name](np.linspace(0, 1, 5)), vision)).min() > APART
