"""`Model`, and its file: a zip of JSON and plain arrays, so that loading runs no code."""

import io
import json
import uuid
import zipfile
import zlib
from collections.abc import Sequence
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

import geofish
from geofish.core.errors import GeofishError, InputError, StoreError, UnitsError, listing
from geofish.core.feature import Feature
from geofish.core.files import PathLike, atomic_file, existing_path
from geofish.core.quantities import identify_quantity
from geofish.trees.ensemble import TreeEnsemble

FORMAT_VERSION = 1
MAX_UNPACKED_BYTES = 4_000_000_000
_HEADER = "geofish-model.json"
_ESTIMATOR = "estimator.skops"
_PLAIN_FIELDS = ("name", "target", "target_unit", "step", "seam", "floor", "training")


@dataclass(frozen=True, eq=False)
class Model:
    """A fitted learner, with all that is needed to apply it rightly somewhere else.

    Attributes
    ----------
    features : tuple of Feature
        The inputs, which bind to a table or a cube by name and unit.
    envelope : array of (feature, 2)
        Each feature's lowest and highest value in training.
    classes : tuple or None
        A classifier's labels.
    predictor : TreeEnsemble or a scikit-learn estimator
    step : str or None
        The time step of the cube that it was matched to, in which lags are counted.
    seam : float
        The longitude from which the feature `lon` rises.
    floor : float or None
        No prediction is below this.
    cells : DataFrame
        The cells that had training records; points count by the degree square that holds them.
    training : dict
        The number of rows, their first and last dates, the seed, and whether they are simulated.
    """

    name: str
    target: str
    target_unit: str | None
    features: tuple[Feature, ...]
    envelope: np.ndarray = field(repr=False)
    classes: tuple[Any, ...] | None
    predictor: Any = field(repr=False)
    step: str | None
    seam: float = field(repr=False)
    floor: float | None = field(repr=False)
    cells: pd.DataFrame = field(repr=False)
    training: dict[str, Any]
    # Names this very object to dask, which would otherwise hash every tree for each map.
    token: str = field(default_factory=lambda: uuid.uuid4().hex, init=False, repr=False)

    @property
    def feature_names(self) -> list[str]:
        return [feature.name for feature in self.features]

    @property
    def shown_classes(self) -> tuple[Any, ...]:
        """The classes that get a column each. Of 0 and 1, or False and True, only 1 is given."""
        return () if self.classes is None or list(self.classes) == [0, 1] else self.classes

    @property
    def description(self) -> str:
        """What a prediction is. Nominal CPUE is not abundance: it also follows gear and skill."""
        if self.classes is not None:
            return f"probability of {'each class of ' if self.shown_classes else ''}{self.target}"
        return "catch rate (nominal CPUE)" if self.target == "cpue" else self.target

    def evaluate(self, matrix: np.ndarray) -> np.ndarray:
        """Predictions for rows of `features`, in their order; NaN where one is missing.

        The result has one column for each of `shown_classes`, and no second axis without them.
        """
        complete = np.isfinite(matrix).all(axis=1)
        result = np.full((len(matrix), len(self.shown_classes) or 1), np.nan)
        if complete.any():
            self._require_plausible(matrix)
            rows: Any = slice(None) if complete.all() else complete
            result[rows] = self._outputs(matrix[rows])[:, -result.shape[1] :]
        if self.floor is not None:
            np.maximum(result, self.floor, out=result)
        return result if self.shown_classes else result[:, 0]

    def _require_plausible(self, matrix: np.ndarray) -> None:
        """Catches kelvin for °C, and the like, in data that state no unit."""
        for feature, values, trained in zip(self.features, matrix.T, self.envelope, strict=True):
            quantity = identify_quantity(feature.variable)
            if quantity is None or feature.unit != quantity.unit:
                continue
            low, high = quantity.plausible
            if (
                low <= trained[0]
                and trained[1] <= high
                and np.any((values < low) | (values > high))
            ):
                raise UnitsError(
                    f"'{feature.name}' has values from {np.nanmin(values):.5g} to "
                    f"{np.nanmax(values):.5g}, but the model was fitted on {trained[0]:.5g} to "
                    f"{trained[1]:.5g} {feature.unit}. Convert it, or mask its fill value."
                )

    def _outputs(self, matrix: np.ndarray) -> np.ndarray:
        if isinstance(self.predictor, TreeEnsemble):
            return self.predictor(matrix)
        method = self.predictor.predict if self.classes is None else self.predictor.predict_proba
        named = pd.DataFrame(matrix.astype(np.float64), columns=self.feature_names)
        return np.asarray(method(named)).reshape(len(matrix), -1)

    def save(self, path: PathLike) -> None:
        """Write the model. An earlier model at `path` is replaced; any other file is not."""
        path = Path(path).expanduser()
        if path.exists() and not is_model_file(path):
            raise StoreError(f"{path} exists and is not a geofish model. Choose another name.")
        header = {name: getattr(self, name) for name in _PLAIN_FIELDS}
        header |= {"format": FORMAT_VERSION, "written_by": f"geofish {geofish.__version__}"}
        header |= {
            "features": [asdict(feature) for feature in self.features],
            "classes": self.classes,
        }
        arrays = {"envelope": self.envelope, "cells": self.cells.to_numpy(np.float64)}
        members = {}
        if isinstance(self.predictor, TreeEnsemble):
            header["predictor"] = {"kind": "trees", "link": self.predictor.link}
            arrays |= {f"trees/{name}": array for name, array in self.predictor.arrays().items()}
        else:
            header["predictor"] = {"kind": "skops"}
            members[_ESTIMATOR] = _skops().dumps(self.predictor)
        members[_HEADER] = json.dumps(header, indent=1)
        with (
            atomic_file(path) as temporary,
            zipfile.ZipFile(temporary, "w", zipfile.ZIP_DEFLATED, compresslevel=1) as archive,
        ):
            for name, content in members.items():
                archive.writestr(name, content)
            for name, array in arrays.items():
                with archive.open(f"{name}.npy", "w", force_zip64=True) as member:
                    np.save(member, array, allow_pickle=False)


def is_model_file(path: Path) -> bool:
    if not (path.is_file() and zipfile.is_zipfile(path)):
        return False
    with zipfile.ZipFile(path) as archive:
        return _HEADER in archive.namelist()


def load_model(path: PathLike, *, trusted: Sequence[str] = ()) -> Model:
    """Read a model that `Model.save` wrote.

    Parameters
    ----------
    trusted : sequence of str
        For a model with an estimator of your own: the names of further types that you trust it
        to hold. The error lists those that it needs.
    """
    path = existing_path(path)
    try:
        if not is_model_file(path):
            raise InputError("it is another kind of file, or cut short")
        with zipfile.ZipFile(path) as archive:
            if sum(member.file_size for member in archive.infolist()) > MAX_UNPACKED_BYTES:
                raise InputError(f"it unpacks to more than {MAX_UNPACKED_BYTES:,} bytes")
            return _read_model(archive, trusted)
    except (
        GeofishError,
        ValueError,
        KeyError,
        TypeError,
        EOFError,
        zipfile.BadZipFile,
        zlib.error,
    ) as error:
        raise InputError(f"Cannot load {path} as a geofish model: {error}.") from None


def _read_model(archive: zipfile.ZipFile, trusted: Sequence[str]) -> Model:
    header = json.loads(archive.read(_HEADER))
    if header["format"] != FORMAT_VERSION:
        raise InputError(
            f"it has format {header['format']}, and this geofish reads {FORMAT_VERSION}. "
            "Upgrade geofish"
        )
    arrays = {
        name.removesuffix(".npy"): np.load(io.BytesIO(archive.read(name)), allow_pickle=False)
        for name in archive.namelist()
        if name.endswith(".npy")
    }
    features = tuple(Feature(**feature) for feature in header["features"])
    if header["predictor"]["kind"] == "trees":
        trees = {name[6:]: array for name, array in arrays.items() if name.startswith("trees/")}
        predictor = TreeEnsemble(**trees, link=header["predictor"]["link"])
        predictor.check(len(features))
    else:
        predictor = _load_estimator(archive.read(_ESTIMATOR), trusted)
    return Model(
        **{name: header[name] for name in _PLAIN_FIELDS},
        features=features,
        envelope=arrays["envelope"].reshape(len(features), 2),
        classes=header["classes"] and tuple(header["classes"]),
        predictor=predictor,
        cells=pd.DataFrame(arrays["cells"], columns=["lon", "lat", "cell_size"]),
    )


def _load_estimator(content: bytes, trusted: Sequence[str]) -> Any:
    skops = _skops()
    if unknown := sorted(set(skops.get_untrusted_types(data=content)) - set(trusted)):
        raise InputError(
            f"its estimator holds the types {listing(unknown)}. If you trust whoever made the "
            f"file, load it with load_model(path, trusted={unknown})"
        )
    return skops.loads(content, trusted=list(trusted))


def _skops() -> Any:
    try:
        import skops.io
    except ImportError:
        raise InputError(
            "A model with an estimator of your own is stored by skops. Install it with "
            "`pip install skops`"
        ) from None
    return skops.io
