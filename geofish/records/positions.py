"""A logbook's positions as the centres of its points or cells, in signed degrees."""

import re

import numpy as np
import pandas as pd

from geofish.core.errors import InputError
from geofish.records.options import TableOptions
from geofish.tables.cells import plain_name, words_of
from geofish.tables.numbers import HEMISPHERES, is_missing, texts_of, unreadable

# So many different decimals, none of them .60 or more, are not chance: 0.6 ** 25 is 3e-6.
_DECIMALS_THAT_SHOW_MINUTES = 25
_SIDES = {"lat": ("north", "south"), "lon": ("east", "west")}


def positions(
    numbers: dict[str, np.ndarray],
    cells: pd.DataFrame,
    names: dict[str, str],
    options: TableOptions,
    origin: str,
) -> dict[str, np.ndarray]:
    """`numbers` and `names` are by role."""
    if options.crs is not None:
        lon, lat = _from_projection(numbers["lon"], numbers["lat"], options.crs)
    else:
        degrees = {
            role: _with_minutes(numbers, role, cells, names, origin) for role in ("lon", "lat")
        }
        if not {"lat_minutes", "lon_minutes"} & set(numbers):
            degrees = _as_decimal(degrees, options.degrees, origin)
        lon, lat = (_signed(degrees[role], role, cells, names, origin) for role in degrees)
    return _centres(lon, lat, numbers.get("cell_size", 0), options, origin)


def _from_projection(x: np.ndarray, y: np.ndarray, crs: str) -> tuple[np.ndarray, np.ndarray]:
    from pyproj import Transformer
    from pyproj.exceptions import ProjError

    try:
        return Transformer.from_crs(crs, "EPSG:4326", always_xy=True).transform(x, y)
    except ProjError:
        raise InputError(f"Unknown `crs` {crs!r}; expected one such as 'EPSG:32609'.") from None


def _with_minutes(
    numbers: dict[str, np.ndarray],
    role: str,
    cells: pd.DataFrame,
    names: dict[str, str],
    origin: str,
) -> np.ndarray:
    degrees = numbers[role]
    for part, per_degree in (("minutes", 60), ("seconds", 3600)):
        if (values := numbers.get(f"{role}_{part}")) is not None:
            is_bad = (values < 0) | (values >= 60) | (numbers[role] % 1 > 0)
            if is_bad.any():
                expected = f"{part} from 0 to 59.9, beside whole degrees in '{names[role]}'."
                raise unreadable(cells[names[f"{role}_{part}"]], is_bad, origin, expected)
            degrees = degrees + np.copysign(np.nan_to_num(values) / per_degree, degrees)
    return degrees


def _as_decimal(
    degrees: dict[str, np.ndarray], meaning: str | None, origin: str
) -> dict[str, np.ndarray]:
    """Logbooks often write 17°30' as 17.30."""
    parts = {role: np.modf(values) for role, values in degrees.items()}
    decimals = np.abs(np.concatenate([fraction for fraction, _ in parts.values()]))
    could_be_minutes = not np.any(decimals > 0.6 - 1e-9)
    if meaning == "minutes":
        if not could_be_minutes:
            raise InputError(f"`degrees` is minutes, but {origin} has positions with 60 or more.")
        return {role: whole + fraction / 0.6 for role, (fraction, whole) in parts.items()}
    if meaning is None and could_be_minutes:
        varied = len(np.unique(decimals.round(6))) >= _DECIMALS_THAT_SHOW_MINUTES
        if varied and any(len(np.unique(whole)) > 2 for _, whole in parts.values()):
            raise InputError(
                f"No position in {origin} has decimals of .60 or more, as if 17.30 meant 17°30'. "
                "Say which it is with `degrees`: minutes or decimal."
            )
    return degrees


def _signed(
    degrees: np.ndarray, role: str, cells: pd.DataFrame, names: dict[str, str], origin: str
) -> np.ndarray:
    """Apply a hemisphere that the header gives, or that has a column of its own."""
    name, words = names[role], _SIDES[role]
    own = [names[part] for part in names if part.startswith(role)]
    said = {word for header in own for word in words_of(header)}
    if re.fullmatch(r".*(lon|long|longitude)[ew]", plain_name(names["lon"])):
        said.add(plain_name(name)[-1])
    is_positive, is_marked = (bool({word, word[0]} & said) for word in words)
    is_negative = np.full(len(degrees), is_marked and not is_positive)
    if (marks := _column_of_letters(cells, role, own, names)) is not None:
        is_plus, is_negative = (_is_side(marks, word) for word in words)
        if np.any(is_bad := ~(is_plus | is_negative) & ~(is_missing(marks) & (degrees == 0))):
            raise unreadable(marks, is_bad, origin, f"{' or '.join(HEMISPHERES[role])}.")
    if np.any(degrees[is_negative] < 0) and np.any(degrees[is_negative] > 0):
        raise InputError(
            f"The column '{name}' of {origin} is marked as {words[1]}, but has both signs. "
            "Give the hemisphere by the sign alone, or by the mark alone."
        )
    return np.where(is_negative, -np.abs(degrees), degrees)


def _is_side(marks: pd.Series, word: str) -> np.ndarray:
    return texts_of(marks).str.lower().isin([word, word[0]]).to_numpy()[marks.cat.codes]


def _column_of_letters(
    cells: pd.DataFrame, role: str, own: list[str], names: dict[str, str]
) -> pd.Series | None:
    """A column of N and S, or of E and W, that follows the position or is named for the purpose."""
    first, second = (word[0] for word in _SIDES[role])
    pattern = (
        rf"hem|dir|{role}|{'|'.join(_SIDES[role])}|^({first}(or)?{second}|{second}(or)?{first})"
    )
    header = list(cells)
    after = max(map(header.index, own)) + 1
    for place, name in [*enumerate(header)][after:] + [*enumerate(header)][:after]:
        is_named = re.search(pattern, plain_name(name)) and not re.search(
            "wind|curr|swell|wave", name.lower()
        )
        if name not in names.values() and (is_named or place == after):
            share = np.mean(np.any([_is_side(cells[name], word) for word in _SIDES[role]], axis=0))
            if share == 1 or (is_named and share > (0.9 if "dir" in name.lower() else 0)):
                return cells[name]
    return None


def _centres(
    lon: np.ndarray, lat: np.ndarray, sizes: np.ndarray | float, options: TableOptions, origin: str
) -> dict[str, np.ndarray]:
    stated = sizes if options.cell_size is None else options.cell_size
    size = np.nan_to_num(np.broadcast_to(stated, lon.shape).astype(np.float64))
    gridded = size > 0
    if options.position == "southwest" and not gridded.any():
        raise InputError("`position: southwest` needs the `cell_size`, in degrees.")
    if options.position is None and gridded.any():
        in_cells = np.stack([lon, lat])[:, gridded] / size[gridded]
        if np.allclose(in_cells, np.round(in_cells), rtol=0, atol=1e-6):
            raise InputError(
                f"Every position in {origin} is a multiple of its cell size, as corners are. "
                "Say which they are with `position`: southwest or centre."
            )
    shift = size / 2 if options.position == "southwest" else 0
    return {"lon": lon + shift, "lat": lat + shift, "cell_size": size}
