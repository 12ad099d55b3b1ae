"""Argo profiles, with their data modes and quality flags applied."""

from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr

from geofish.core.axes import LEVEL, coordinate, wrap_longitudes
from geofish.core.errors import InputError, require_choice
from geofish.core.files import Paths, find_files
from geofish.core.quantities import QUANTITIES, identify_quantity
from geofish.core.steps import DAY
from geofish.core.units import Conversion, canonical_conversion
from geofish.sources.archives import first_bytes
from geofish.sources.classic import require_whole
from geofish.sources.formats import NETCDF_LOCK, is_zarr
from geofish.sources.gdac import CORE_INDEX, is_index, profile_files

PROFILE = "profile"
# Argo's name for each quantity, and its unit.
PARAMETERS = {
    "temperature": ("TEMP", "degC"),
    "salinity": ("PSAL", "1e-3"),
    "oxygen": ("DOXY", "umol kg-1"),
}
GOOD_VALUES = (b"1", b"2")
# A corrected or estimated time or place is close enough for a grid. Some floats have no other.
GOOD_FIXES = (*GOOD_VALUES, b"5", b"8")
_FILL = 99_999
_EPOCH = np.datetime64("1950-01-01", "s")
_IDENTITY = ["float", "cycle", "direction"]
_DEPTH = {
    **coordinate("depth", np.zeros(0))[2],
    "top": "open",
    "bottom": "open",
    "levels": "sampled",
}


def holds_profiles(path: Paths) -> bool:
    """Whether `path` is Argo files, a folder of them or a copy of a GDAC."""
    first = find_files(path)[0]
    if first.is_dir():
        marks = ("dac", f"{CORE_INDEX}*", "*prof.nc", "[RD][0-9]*_[0-9]*.nc")
        return not is_zarr(first) and any(next(first.glob(mark), None) for mark in marks)
    if not first_bytes(first).startswith((b"CDF", b"\x89HDF")):
        return is_index(first)
    try:
        with _opened(first) as file:
            return "N_PROF" in file.dimensions
    except InputError:
        return False


def read_profiles(path: Paths, variables: Sequence[str] | None = None) -> xr.Dataset:
    """Argo profiles from files, a folder of them or a copy of a GDAC, in memory.

    The result has `temperature` (in situ), `salinity` and `oxygen`, where measured, along
    `(profile, level)`, with each level's `depth` in metres. Adjusted values replace raw ones as
    the data mode says, and only flags 1 and 2 are kept. ``attrs["dropped"]`` counts the rest.
    """
    names = [variables] if isinstance(variables, str) else list(variables or PARAMETERS)
    wanted = [profile_quantity(name) for name in names]
    files = profile_files(path, wanted if variables else [])
    parts = [read_float(file, wanted) for file in files] or [no_profiles(wanted)]
    levels = max(part.sizes[LEVEL] for part in parts)
    padded = [part.pad({LEVEL: (0, levels - part.sizes[LEVEL])}) for part in parts]
    joined = xr.concat(padded, PROFILE, join="exact")
    dropped = sum((Counter(part.attrs["dropped"]) for part in parts), Counter())
    once = best_copies(joined[[*_IDENTITY, "mode"]].to_dataframe().reset_index(drop=True)).index
    dropped += Counter({"profiles that another file also holds": joined.sizes[PROFILE] - len(once)})
    measured = [name for name in wanted if variables or joined[name].notnull().any()]
    return joined[measured or wanted].isel({PROFILE: once}).assign_attrs(dropped=dict(dropped))


def profile_quantity(name: str) -> str:
    quantity = identify_quantity(name)
    require_choice("Argo variable", quantity.name if quantity else name, PARAMETERS)
    return quantity.name if quantity else name


def best_copies(table: pd.DataFrame) -> pd.DataFrame:
    """Each profile once: in delayed mode if any copy is, else adjusted."""
    by_mode = table.sort_values("mode", key=lambda modes: modes.map("DAR".find), kind="stable")
    return by_mode.drop_duplicates(_IDENTITY).sort_index()


def no_profiles(quantities: list[str]) -> xr.Dataset:
    about = {
        name: np.zeros(0, str if name in ("direction", "mode") else int)
        for name in (*_IDENTITY, "mode")
    }
    about |= {"time": np.zeros(0, "datetime64[ns]"), "lat": np.zeros(0), "lon": np.zeros(0)}
    values = dict.fromkeys(quantities, np.zeros((0, 1), np.float32))
    return _dataset(values, np.zeros((0, 1), np.float32), about, Counter())


def read_float(path: Path, quantities: list[str]) -> xr.Dataset:
    """The primary profile of each cycle in one file."""
    import gsw

    dropped: Counter[str] = Counter()
    with _opened(path) as file:
        if "N_PROF" not in file.dimensions or "PRES" not in file.variables:
            raise InputError(f"{path} is not an Argo profile file. Narrow the pattern.")
        about, is_placed = _about(file)
        is_primary = ~pd.DataFrame(about).duplicated(_IDENTITY).to_numpy()
        if "VERTICAL_SAMPLING_SCHEME" in file.variables:
            schemes = pd.Series(_texts(file["VERTICAL_SAMPLING_SCHEME"]), dtype=str)
            is_primary &= ~schemes.str.startswith(("Secondary", "Near-surface")).to_numpy()
        kept = is_primary & is_placed
        pressure = _measured(file, "PRES", (-5, 12_000))[0][kept]
        values = {}
        for name in quantities:
            parameter, unit = PARAMETERS[name]
            scale = (canonical_conversion(unit, QUANTITIES[name]) or Conversion()).scale
            numbers, is_recorded = _measured(file, parameter, QUANTITIES[name].plausible)
            values[name] = np.where(np.isnan(pressure), np.nan, numbers[kept] * np.float32(scale))
            dropped[f"{name} values that are flagged, or not adjusted"] = int(
                np.sum(is_recorded[kept] & np.isnan(values[name]))
            )
    dropped["secondary profiles"] = int(np.sum(~is_primary))
    dropped["profiles without a good time and position"] = int(np.sum(is_primary & ~is_placed))
    about = {name: column[kept] for name, column in about.items()}
    depth = -gsw.z_from_p(np.maximum(pressure, 0), about["lat"][:, None]).astype(np.float32) + 0
    order = np.argsort(depth, axis=1, kind="stable")
    values = {name: np.take_along_axis(column, order, 1) for name, column in values.items()}
    return _dataset(values, np.take_along_axis(depth, order, 1), about, dropped)


def _dataset(values: dict, depth: np.ndarray, about: dict, dropped: Counter) -> xr.Dataset:
    variables = {}
    for name, numbers in values.items():
        parameter, unit = PARAMETERS[name]
        attrs = {
            "long_name": QUANTITIES[name].label,
            "units": QUANTITIES[name].unit,
            "quantity": name,
        }
        attrs |= {"source": "Argo profiles", "source_variable": parameter, "source_units": unit}
        attrs["processing"] = "adjusted values where there are any, flags 1 and 2"
        variables[name] = ((PROFILE, LEVEL), numbers, attrs)
    coords: dict[str, Any] = {name: (PROFILE, column) for name, column in about.items()}
    coords["depth"] = ((PROFILE, LEVEL), depth, _DEPTH)
    return xr.Dataset(variables, coords, {"dropped": dict(+dropped)})


@contextmanager
def _opened(path: Path) -> Iterator[Any]:
    import netCDF4

    try:
        require_whole(path)
        with NETCDF_LOCK, netCDF4.Dataset(path) as file:
            file.set_auto_maskandscale(False)
            file.set_auto_chartostring(False)
            yield file
    except (OSError, IndexError, RuntimeError) as error:
        raise InputError(f"Cannot read {path} as Argo profiles ({error}).") from None


def _texts(variable: Any) -> np.ndarray:
    letters = np.ascontiguousarray(variable[:])
    words = letters.view(f"S{letters.shape[-1]}")[..., 0]
    return np.char.strip(np.char.decode(words, "latin-1"))


def _about(file: Any) -> tuple[dict[str, np.ndarray], np.ndarray]:
    """Each profile's float, cycle, time and place, and whether those can be trusted."""
    days, lat, lon = (file[name][:] for name in ("JULD", "LATITUDE", "LONGITUDE"))
    is_placed = (np.abs(days) < _FILL) & (np.abs(lat) <= 90) & (np.abs(lon) <= 360)
    for flag in ("JULD_QC", "POSITION_QC"):
        is_placed &= np.isin(file[flag][:], GOOD_FIXES)
    seconds = np.round(np.where(is_placed, days, 0) * DAY).astype("timedelta64[s]")
    about = {
        "float": pd.to_numeric(_texts(file["PLATFORM_NUMBER"]), errors="coerce"),
        "cycle": file["CYCLE_NUMBER"][:],
        "direction": file["DIRECTION"][:].astype(str),
        "mode": _modes(file, "PRES").astype(str),
        "time": (_EPOCH + seconds).astype("datetime64[ns]"),
        "lat": lat,
        "lon": wrap_longitudes(lon, -180),
    }
    return about, is_placed


def _modes(file: Any, parameter: str) -> np.ndarray:
    """R for raw, A or D for adjusted. Biogeochemical files have a mode for each parameter."""
    if "PARAMETER_DATA_MODE" not in file.variables:
        return file["DATA_MODE"][:]
    is_own = _texts(file["STATION_PARAMETERS"]) == parameter
    modes = file["PARAMETER_DATA_MODE"][:][np.arange(len(is_own)), is_own.argmax(axis=1)]
    return np.where(is_own.any(axis=1), modes, b" ")


def _measured(
    file: Any, parameter: str, limits: tuple[float, float]
) -> tuple[np.ndarray, np.ndarray]:
    """The good values, and where any was recorded. A raw one never replaces an adjusted one."""
    values = np.full(file["PRES"].shape, np.nan, np.float32)
    if parameter not in file.variables:
        return values, np.zeros(values.shape, bool)
    modes = _modes(file, parameter)[:, None]
    for name, own_modes in ((parameter, [b"R"]), (f"{parameter}_ADJUSTED", [b"A", b"D"])):
        if (is_own := np.isin(modes, own_modes)).any() and name in file.variables:
            numbers, flags = file[name][:], file[f"{name}_QC"][:]
            is_good = (flags == GOOD_VALUES[0]) | (flags == GOOD_VALUES[1])
            is_good &= is_own & (numbers >= limits[0]) & (numbers <= limits[1])
            np.copyto(values, numbers, where=is_good)
    return values, np.abs(file[parameter][:]) < _FILL
