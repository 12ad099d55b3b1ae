"""From a model's own sums to its outputs."""

import numpy as np

LINKS = ("identity", "share", "logistic", "softmax", "log")
# The exponential of more than this would overflow a map's float32.
_LARGEST_LOG = 80


def linked(sums: np.ndarray, link: str) -> np.ndarray:
    """(row, sum) to (row, output). A share or a log-odds is that of the second of two classes."""
    if link == "identity":
        return sums
    if link == "log":
        return np.exp(np.minimum(sums, _LARGEST_LOG))
    if link == "softmax":
        odds = np.exp(sums.T - sums.T.max(axis=0))
        return (odds / odds.sum(axis=0)).T
    share = sums[:, 0] if link == "share" else 1 / (1 + np.exp(np.minimum(-sums[:, 0], 700)))
    return np.stack([1 - share, share]).T
