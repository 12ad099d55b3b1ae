"""The layout of an Argo Global Data Assembly Centre, and its index of profiles."""

from functools import lru_cache
from pathlib import Path

import numpy as np
import pandas as pd

from geofish.core.errors import InputError
from geofish.core.files import Paths, files_in, find_files
from geofish.core.grid import Box
from geofish.core.hashes import input_stamp
from geofish.core.steps import SECONDS, Spans

CORE_INDEX, OXYGEN_INDEX = "ar_index_global_prof.txt", "argo_synthetic-profile_index.txt"
_COLUMNS = ("file", "date", "latitude", "longitude", "date_update", "parameters")
_PROFILE_FILE = r"^(?P<folder>[a-z]+/(?P<float>\d+))/profiles/\w+\.nc$"


def index_name(quantities: list[str]) -> str:
    return OXYGEN_INDEX if "oxygen" in quantities else CORE_INDEX


def is_index(path: Path) -> bool:
    return path.name.removesuffix(".gz") in (CORE_INDEX, OXYGEN_INDEX)


def read_index(path: Path) -> pd.DataFrame:
    """A row for each profile: its `file`, its float's `whole` file, time, position and update."""
    return _read_index(path, input_stamp(path))


@lru_cache(maxsize=1)
def _read_index(path: Path, stamp: str) -> pd.DataFrame:
    try:
        table = pd.read_csv(path, comment="#", usecols=lambda name: name in _COLUMNS)
        times = {name: _dates(table[name]) for name in ("date", "date_update")}
        table = table.astype({"latitude": float, "longitude": float, "file": str})
    except (KeyError, ValueError, EOFError) as error:
        raise InputError(
            f"Cannot read {path} as an Argo index ({error!r:.100}); expected the columns file, "
            "date, latitude, longitude and date_update."
        ) from None
    return table.assign(**times).rename(columns={"latitude": "lat", "longitude": "lon"})


def _dates(numbers: pd.Series) -> np.ndarray:
    """From YYYYMMDDHHMMSS, by arithmetic: the index has millions of rows."""
    digits = numbers.astype(float).to_numpy()
    parts = {"year": digits // 1e10, "month": digits // 1e8 % 100, "day": digits // 1e6 % 100}
    seconds = digits // 1e4 % 100 * 3600 + digits // 100 % 100 * 60 + digits % 100
    times = pd.to_datetime(parts, errors="coerce") + pd.to_timedelta(seconds, "s")
    return times.to_numpy().astype(SECONDS)


def listed_profiles(index: Path, box: Box | None, spans: Spans | None) -> pd.DataFrame:
    """The index's rows within a box and some periods; one without a position is in no box."""
    table = read_index(index)
    is_wanted = np.ones(len(table), bool)
    if box is not None:
        is_wanted &= box.holds(table["lon"].to_numpy(), table["lat"].to_numpy())
    if spans is not None:
        is_wanted &= spans.holding(table["date"].to_numpy()) >= 0
    if "parameters" in table:
        is_wanted &= table["parameters"].str.contains(r"\bDOXY\b", na=False).to_numpy()
    table = table[is_wanted]
    parts = table["file"].str.extract(_PROFILE_FILE)
    if parts["float"].isna().any():
        raise InputError(
            f"{index} lists {table['file'][parts['float'].isna()].iloc[0]!r:.80}; expected a "
            "path such as aoml/13857/profiles/R13857_001.nc."
        )
    ending = "_Sprof.nc" if "parameters" in table else "_prof.nc"
    return table.assign(whole=parts["folder"] + "/" + parts["float"] + ending, float=parts["float"])


def profile_files(
    path: Paths, quantities: list[str], box: Box | None = None, spans: Spans | None = None
) -> list[Path]:
    """The Argo files at `path`. In a copy of a GDAC, its index says which are needed."""
    found = find_files(path)
    if len(found) > 1 or not (found[0].is_dir() or is_index(found[0])):
        return [file for file in found if not is_index(file)]
    root = found[0] if found[0].is_dir() else found[0].parent
    name = index_name(quantities)
    index = next((file for file in (root / name, root / f"{name}.gz") if file.exists()), None)
    if index is None or not (root / "dac").is_dir():
        others = ("_meta.nc", "_tech.nc", "traj.nc")
        return [f for f in files_in(root) if f.suffix == ".nc" and not f.name.endswith(others)]
    files: list[Path] = []
    for whole, rows in listed_profiles(index, box, spans).groupby("whole"):
        own = [root / "dac" / file for file in rows["file"]]
        files += [root / "dac" / str(whole)] if (root / "dac" / str(whole)).exists() else own
    if lacking := [file for file in files if not file.exists()]:
        raise InputError(
            f"{index} lists {len(lacking):,} profile(s) that the folder lacks, such as "
            f"{lacking[0]}. Complete the copy, or name the files to use with a pattern."
        )
    return files
