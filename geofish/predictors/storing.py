"""A predictor as a description in JSON and files of plain arrays."""

import io
from collections.abc import Callable
from dataclasses import fields, is_dataclass
from typing import Any

import numpy as np

from geofish.core.errors import InputError
from geofish.core.links import LINKS
from geofish.predictors.additive import Additive, Curves, Suitability
from geofish.predictors.combined import Foreign, Grouped, Hurdle, OneAgainstRest, Ratio, Stacked
from geofish.predictors.encoding import Encoded, Encoding
from geofish.predictors.layers import Layer
from geofish.predictors.nearness import KernelSum, Neighbours, WaterTypes
from geofish.predictors.regional import (
    GraphNetworks,
    LocalForests,
    SiteGraph,
    SpatialKernel,
    SpatialProcess,
)
from geofish.predictors.sequences import Attention, Perceptron, Recurrent
from geofish.predictors.varying import CoefficientNetworks, LocalRegression
from geofish.trees.ensemble import TreeEnsemble

KINDS: dict[str, Any] = {
    "trees": TreeEnsemble,
    "curves": Curves,
    "additive": Additive,
    "suitability": Suitability,
    "kernels": KernelSum,
    "neighbours": Neighbours,
    "water_types": WaterTypes,
    "encoding": Encoding,
    "encoded": Encoded,
    "stacked": Stacked,
    "one_against_rest": OneAgainstRest,
    "hurdle": Hurdle,
    "ratio": Ratio,
    "grouped": Grouped,
    "foreign": Foreign,
    "local_regression": LocalRegression,
    "coefficient_networks": CoefficientNetworks,
    "layer": Layer,
    "local_forests": LocalForests,
    "spatial_kernel": SpatialKernel,
    "spatial_process": SpatialProcess,
    "site_graph": SiteGraph,
    "graph_networks": GraphNetworks,
    "perceptron": Perceptron,
    "recurrent": Recurrent,
    "attention": Attention,
}
_NAME_OF_KIND = {kind: name for name, kind in KINDS.items()}


def describe(predictor: Any, folder: str, files: dict[str, Any]) -> dict[str, Any]:
    """Its kind, numbers and parts. Arrays and foreign estimators go into `files`, by name."""
    kind = _NAME_OF_KIND[type(predictor)]
    description: dict[str, Any] = {"kind": kind}
    for name in (field.name for field in fields(predictor)):
        value, path = getattr(predictor, name), f"{folder}{kind}/{name}"
        if isinstance(value, np.ndarray):
            files[f"{path}.npy"] = value
        elif name == "estimator":
            files[f"{path}.skops"] = value
        elif isinstance(value, tuple):
            description[name] = [describe(m, f"{path}/{n}/", files) for n, m in enumerate(value)]
        elif is_dataclass(value):
            description[name] = describe(value, f"{path}/", files)
        else:
            description[name] = np.asarray(value).item()
    return description


def restore(
    description: dict[str, Any],
    folder: str,
    read: Callable[[str], bytes],
    load_estimator: Callable[[bytes], Any],
) -> Any:
    kind = description["kind"]
    if kind not in KINDS or description.get("link", LINKS[0]) not in LINKS:
        raise InputError("it holds a kind of model that this geofish lacks. Upgrade geofish")
    values = {}
    for name in (field.name for field in fields(KINDS[kind])):
        value, path = description.get(name), f"{folder}{kind}/{name}"
        if name == "estimator":
            value = load_estimator(read(f"{path}.skops"))
        elif value is None:
            value = read_array(read(f"{path}.npy"))
        elif isinstance(value, list):
            parts = enumerate(value)
            value = tuple(restore(m, f"{path}/{n}/", read, load_estimator) for n, m in parts)
        elif isinstance(value, dict):
            value = restore(value, f"{path}/", read, load_estimator)
        values[name] = value
    predictor = KINDS[kind](**values)
    if isinstance(predictor, TreeEnsemble):
        predictor.check()
    return predictor


def read_array(content: bytes) -> np.ndarray:
    return np.load(io.BytesIO(content), allow_pickle=False)
