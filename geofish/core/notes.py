"""geofish's own small JSON files."""

import hashlib
import json
from pathlib import Path
from typing import Any

from geofish.core.errors import StoreError
from geofish.core.writing import atomic_file


def write_json(path: Path, content: Any) -> None:
    with atomic_file(path) as temporary:
        temporary.write_text(json.dumps(content, indent=1, ensure_ascii=False), encoding="utf-8")


def read_json(path: Any) -> Any:
    """The content of one of geofish's own lists; empty if there is none yet."""
    try:
        return json.loads(path.read_bytes())
    except FileNotFoundError, NotADirectoryError:
        return {}
    except (ValueError, RecursionError) as error:
        raise StoreError(
            f"{path} is damaged ({error}). Delete the folder that holds it and run again."
        ) from None


def write_note(path: Path, content: dict[str, Any]) -> None:
    """Keep a record of finished work, as JSON under a line with its hash."""
    text = json.dumps(content).encode()
    with atomic_file(path) as temporary:
        temporary.write_bytes(_hash_of(text) + b"\n" + text)


def read_note(path: Path) -> dict[str, Any]:
    """Empty if the note is lost or damaged, so that the work is done again."""
    try:
        check, _, text = path.read_bytes().partition(b"\n")
    except FileNotFoundError, NotADirectoryError:
        return {}
    return json.loads(text) if check == _hash_of(text) else {}


def _hash_of(content: bytes) -> bytes:
    return hashlib.sha256(content).hexdigest().encode()
