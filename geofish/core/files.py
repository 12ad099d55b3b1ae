"""Finding files, and checking the paths that a user gives."""

import glob
import lzma
import os
import re
import zipfile
import zlib
from collections.abc import Collection, Iterable
from pathlib import Path

from geofish.core.errors import InputError, MissingFileError, StoreError, require_choice, suggestion

PathLike = str | os.PathLike[str]
Paths = PathLike | Iterable[PathLike]
# A file, or the name of a dataset that a service holds.
Location = Path | str
# What file browsers leave in any folder that they show.
BROWSER_LITTER = (".DS_Store", "Thumbs.db", "desktop.ini")
# The list of finished blocks, which also marks a zarr store as written by geofish.
MANIFEST = "geofish.json"
# What zipfile and gzip raise, by where the damage lies. A RuntimeError may also be a password.
DAMAGED_ARCHIVE = (
    *(zipfile.BadZipFile, zlib.error, lzma.LZMAError),
    *(EOFError, OSError, RuntimeError, ValueError),
)
# Published tables whose own address changes with each release, by the start of their names.
_DOWNLOAD_PAGES = {
    "WCPFC_": "https://www.wcpfc.int/sustainability/scientific-data/"
    "wcpfc-public-domain-aggregated-catcheffort-data-download-page",
    "PUBLICLL": "https://www.iattc.org/en-US/Data/Public-domain",
}


def expanded(path: PathLike) -> Path:
    """With ~ as the home folder. pathlib's own method fails on a name such as ~old.csv."""
    return Path(os.path.expanduser(path))  # noqa: PTH111


def existing_path(path: PathLike) -> Path:
    """`path`, or an error that says what is there instead."""
    refuse_address(path)
    found = expanded(path)
    if found.exists():
        return found
    if not found.parent.is_dir():
        raise MissingFileError(f"Cannot find {found}: there is no folder {found.parent}.")
    neighbours = sorted(entry.name for entry in found.parent.glob("[!.]*"))
    advice = [suggestion(found.name, neighbours) if neighbours else "That folder is empty."]
    advice += [
        f"Its publisher offers it at {page}"
        for start, page in _DOWNLOAD_PAGES.items()
        if found.name.upper().startswith(start)
    ]
    raise MissingFileError(f"Cannot find {found}. {' '.join(advice)}")


def refuse_address(path: PathLike) -> None:
    """As a path, it would name a folder called `s3:` on this machine."""
    if any(re.fullmatch(r"(?i)s3a?:|gc?s:|az:|abfss?:|https?:|ftp:", p) for p in Path(path).parts):
        raise InputError(
            "Found an address; expected a path on this machine. Only cubes and .zarr maps can be "
            "on s3://, and a catalog can name data to download."
        )


def output_path(path: PathLike, content: str, suffixes: Collection[str], overwrite: bool) -> Path:
    """`path`, if it has one of the suffixes and writing to it loses nothing unasked."""
    path = expanded(path)
    require_choice(f"suffix for {content}", path.suffix.lower(), suffixes)
    if path.exists() and not overwrite:
        raise StoreError(f"{path} exists. Choose another name, or pass overwrite=True.")
    return path


def find_files(path: Paths) -> list[Path]:
    """The file or zarr store at `path`, or all that match it as a glob, in name order."""
    if not isinstance(path, str | os.PathLike):
        if not isinstance(path, Iterable) or not (paths := list(path)):
            raise InputError(f"Found {path!r:.80}; expected a path, a glob or a list of paths.")
        return [file for each in paths for file in find_files(each)]
    literal = expanded(path)
    if literal.exists() or not re.search(r"[*?\[]", str(literal)):
        return [existing_path(literal)]
    # Folders that exist are taken as written, even with brackets in their names.
    base = next(parent for parent in literal.parents if parent.is_dir())
    pattern = str(literal.relative_to(base))
    matches = sorted(base / match for match in glob.glob(pattern, root_dir=base, recursive=True))  # noqa: PTH207
    if not matches:
        raise MissingFileError(f"No file matches {literal}. Check the folder and the pattern.")
    return matches


def format_size(count: float) -> str:
    power = min(len(str(int(count * 1.0005))) - 1, 14) // 3
    return f"{count / 1000**power:.3g} {['bytes', 'kB', 'MB', 'GB', 'TB'][power]}"


def files_in(path: Path) -> list[Path]:
    """`path` itself if it is a file, else every file below it."""
    if path.is_file():
        return [path]
    below = (Path(folder, name) for folder, _, names in os.walk(path) for name in names)
    return sorted(file for file in below if file.name not in BROWSER_LITTER)


def shipped(name: str) -> Path:
    """A folder that a wheel holds inside the package, and a checkout beside it."""
    package = Path(__file__).parents[1]
    return package / name if (package / name).is_dir() else package.parent / name
