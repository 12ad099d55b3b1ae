"""What a run was made from."""

import hashlib
import platform
from datetime import UTC, datetime
from importlib import metadata
from pathlib import Path
from typing import Any

import geofish
from geofish.core.files import files_in
from geofish.core.hashes import file_sha256, hashes_in, input_stamp
from geofish.core.notes import read_note, write_note

# Hashing more than this would read far more than most studies do.
LARGEST_HASHED_BYTES = 1_000_000_000
_LIBRARIES = (
    *("numpy", "pandas", "scipy", "xarray", "dask", "zarr", "netCDF4", "numba"),
    *(
        "scikit-learn",
        "xgboost",
        "xgboost-cpu",
        "lightgbm",
        "catboost",
        "torch",
        "optuna",
        "matplotlib",
    ),
)


def library_versions() -> dict[str, str]:
    found = {name: next(iter(metadata.distributions(name=name)), None) for name in _LIBRARIES}
    versions = {name: distribution.version for name, distribution in found.items() if distribution}
    return {"geofish": geofish.__version__, "python": platform.python_version(), **versions}


def provenance(
    recipe: dict[str, Any],
    inputs: list[Path],
    datasets: dict[str, Any],
    citations: list[str],
    cache: Path,
) -> dict[str, Any]:
    """`cache` keeps the hashes of files that have not changed since the last run."""
    known, hashes, described = read_note(cache), {}, []
    for path in inputs:
        files, stamp = files_in(path), input_stamp(path)
        size = sum(file.stat().st_size for file in files)
        hashes[stamp] = known.get(stamp) or (
            _sha256(path) if size <= LARGEST_HASHED_BYTES else None
        )
        modified = datetime.fromtimestamp(max(file.stat().st_mtime for file in files), UTC)
        described.append(
            {
                "path": str(path),
                "bytes": size,
                "modified": modified.isoformat(timespec="seconds"),
                "sha256": hashes[stamp],
            }
        )
    write_note(cache, hashes)
    return {
        "created": datetime.now(UTC).isoformat(timespec="seconds"),
        "recipe": recipe,
        "seed": recipe["seed"],
        "datasets": datasets,
        "inputs": described,
        "libraries": library_versions(),
        "citations": citations,
    }


def _sha256(path: Path) -> str:
    """A file's hash; for a folder, the hash of its files' hashes and names."""
    if path.is_file():
        return file_sha256(path)
    lines = (f"{own}  {name}\n" for name, own in hashes_in(path).items())
    return hashlib.sha256("".join(lines).encode()).hexdigest()
