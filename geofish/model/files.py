"""A model's file: a zip of JSON and plain arrays, so that loading runs no code."""

import json
import zipfile
from collections.abc import Callable, Sequence
from dataclasses import asdict
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

import geofish
from geofish.core.errors import GeofishError, InputError, StoreError, listing, require_extra
from geofish.core.feature import Feature
from geofish.core.files import DAMAGED_ARCHIVE, PathLike, existing_path, expanded
from geofish.core.writing import atomic_file
from geofish.model.fitted import Model
from geofish.predictors.storing import describe, read_array, restore
from geofish.validation.grades import Grading

FORMAT_VERSION = 1
MAX_UNPACKED_BYTES = 4_000_000_000
_HEADER = "geofish-model.json"
_PLAIN_FIELDS = ("name", "target", "target_unit", "step", "seam", "floor", "training")


def save_model(model: Model, path: PathLike) -> None:
    files: dict[str, Any] = {
        "envelope.npy": model.envelope,
        "background.npy": model.background,
        "reference.npy": model.reference,
        "errors.npy": model.errors,
        "cells.npy": model.cells.to_numpy(np.float64),
    }
    header = {name: getattr(model, name) for name in _PLAIN_FIELDS} | {
        "features": [asdict(feature) for feature in model.features],
        "classes": model.classes,
        "grading": model.grading and model.grading._asdict(),
        "predictor": describe(model.predictor, "", files),
    }
    write_archive(path, header, files)


def write_archive(path: PathLike, header: dict[str, Any], files: dict[str, Any]) -> None:
    path = expanded(path)
    if path.exists() and not is_model_file(path):
        raise StoreError(f"{path} exists and is not a geofish model. Choose another name.")
    header = {"format": FORMAT_VERSION, "written_by": f"geofish {geofish.__version__}"} | header
    with (
        atomic_file(path) as temporary,
        zipfile.ZipFile(temporary, "w", zipfile.ZIP_DEFLATED, compresslevel=1) as archive,
    ):
        archive.writestr(_HEADER, json.dumps(header, indent=1, default=repr))
        for name, content in files.items():
            with archive.open(name, "w", force_zip64=True) as member:
                if isinstance(content, np.ndarray):
                    np.save(member, content, allow_pickle=False)
                else:
                    member.write(_skops().dumps(content))


def is_model_file(path: Path) -> bool:
    if not path.is_file():
        return False
    try:
        with zipfile.ZipFile(path) as archive:
            return _HEADER in archive.namelist()
    except PermissionError:
        raise
    except DAMAGED_ARCHIVE:
        return False


def load_model(path: PathLike, *, trusted: Sequence[str] = ()) -> Model:
    """Read a model that `Model.save` wrote.

    Parameters
    ----------
    trusted : sequence of str
        For a model with an estimator of your own: the names of further types that you trust it
        to hold. The error lists those that it needs.
    """
    return read_archive(path, partial(_read_model, trusted=trusted))


def read_archive(path: PathLike, read: Callable[[dict[str, Any], zipfile.ZipFile], Any]) -> Any:
    """What `read` makes of a model file's header and members."""
    path = existing_path(path)
    try:
        if not is_model_file(path):
            raise InputError("it is another kind of file, damaged or cut short")
        with zipfile.ZipFile(path) as archive:
            if sum(member.file_size for member in archive.infolist()) > MAX_UNPACKED_BYTES:
                raise InputError(f"it unpacks to more than {MAX_UNPACKED_BYTES:,} bytes")
            header = json.loads(archive.read(_HEADER))
            if header["format"] != FORMAT_VERSION:
                raise InputError(
                    f"it has format {header['format']}, and this geofish reads {FORMAT_VERSION}. "
                    "Upgrade geofish"
                )
            return read(header, archive)
    except (GeofishError, AttributeError, LookupError, TypeError, *DAMAGED_ARCHIVE) as error:
        raise InputError(f"Cannot load {path} as a geofish model: {error}.") from None


def _read_model(header: dict[str, Any], archive: zipfile.ZipFile, trusted: Sequence[str]) -> Model:
    if "panels" in header:
        raise InputError("it forecasts series, and makes no maps. Read it with load_forecaster")
    features = tuple(Feature(**{**f, "levels": tuple(f["levels"])}) for f in header["features"])
    envelope, background, reference, errors, cells = (
        read_array(archive.read(f"{name}.npy"))
        for name in ("envelope", "background", "reference", "errors", "cells")
    )
    load_estimator = partial(_load_estimator, trusted=trusted)
    model = Model(
        **{name: header[name] for name in _PLAIN_FIELDS},
        features=features,
        envelope=envelope.reshape(len(features), 2),
        classes=header["classes"] and tuple(header["classes"]),
        predictor=restore(header["predictor"], "", archive.read, load_estimator),
        background=background.reshape(-1, len(features)),
        reference=reference,
        errors=errors.reshape(-1, 2),
        grading=header["grading"] and Grading(**header["grading"]),
        cells=pd.DataFrame(cells, columns=["lon", "lat", "cell_size"]),
    )
    # Parts that do not fit together fail here, and not half way through a map.
    model.predictor(model.background)
    return model


def _load_estimator(content: bytes, trusted: Sequence[str]) -> Any:
    skops = _skops()
    if unknown := sorted(set(skops.get_untrusted_types(data=content)) - set(trusted)):
        raise InputError(
            f"its estimator holds the types {listing(unknown)}. If you trust whoever made the "
            f"file, load it with load_model(path, trusted={unknown})"
        )
    return skops.loads(content, trusted=list(trusted))


def _skops() -> Any:
    require_extra("skops", "skops", "Storing an estimator of your own")
    import skops.io

    return skops.io
