"""A simulated fishery whose fleet grows better and moves to richer water as its stock declines."""

import numpy as np
import pandas as pd

POWERS = np.array([1.0, 1.7, 2.8])


def fishery(seed=0, *, years=12, side=6, rows=3000, patchiness=0.3):
    """The records, and the planted abundance with a mean of 1.

    `patchiness` is the log spread of a cell's departure in a year, which its records share.
    """
    generator = np.random.default_rng(seed)
    year, month = generator.integers(years, size=rows), generator.integers(1, 13, rows)
    progress = year / (years - 1)
    column, row = (
        generator.binomial(side - 1, 0.35 + 0.3 * progress),
        generator.integers(side, size=rows),
    )
    fleet = generator.binomial(2, 0.15 + 0.7 * progress)
    abundance = np.geomspace(1, 0.35, years) * (1 + 0.1 * np.sin(1.7 * np.arange(years)))
    patches = generator.lognormal(-(patchiness**2) / 2, patchiness, (years, side, side))
    rate = 4 * abundance[year] * np.exp(1.2 * (column / side - 0.5)) * patches[year, row, column]
    rate *= POWERS[fleet] * np.exp(0.3 * np.sin(month * np.pi / 6))
    effort = 500 * generator.lognormal(0, 0.5, rows)
    catch = generator.negative_binomial(3, 3 / (3 + rate * effort / 1000)).astype(float)
    time = (np.datetime64("2001-01") + (12 * year + month - 1).astype("m8[M]")).astype("M8[s]")
    records = pd.DataFrame(
        {
            "time": time,
            "lon": 152.5 + 5 * column,
            "lat": 2.5 + 5 * row - 5 * (side // 4),
            "cell_size": 5.0,
            "fleet": pd.Categorical.from_codes(fleet, ["old", "newer", "newest"]),
            "catch": catch,
            "effort": effort,
            "cpue": 1000 * catch / effort,
        }
    )
    return records, abundance / abundance.mean()
