"""Places on S3-compatible storage. Logins and the endpoint come from AWS's usual settings."""

import os
import re
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from geofish.core.errors import (
    CredentialsError,
    InputError,
    ServiceError,
    StoreError,
    require_extra,
    without_secrets,
)
from geofish.core.files import PathLike, expanded


@dataclass(frozen=True)
class S3Path:
    """An object or a prefix, with as much of `Path` as a store needs. It holds no login."""

    url: str

    def __str__(self) -> str:
        return self.url

    def __truediv__(self, name: str) -> S3Path:
        return S3Path(f"{self.url}/{name}")

    def joinpath(self, *names: str) -> S3Path:
        return self / "/".join(names)

    @property
    def name(self) -> str:
        return self.url.rpartition("/")[2]

    def with_name(self, name: str) -> S3Path:
        return S3Path(self.url.rpartition("/")[0]) / name

    def read_bytes(self) -> bytes:
        with self.storage() as storage:
            return storage.cat_file(self.url)

    def write_bytes(self, content: bytes) -> None:
        with self.storage() as storage:
            storage.pipe_file(self.url, content)

    def swap(self, content: bytes, etag: str | None) -> str | None:
        """Write only over the object with this ETag, or over none; gives the new ETag if done."""
        condition = {"IfMatch": etag} if etag else {"IfNoneMatch": "*"}
        with self.storage() as storage:
            try:
                return storage.pipe_file(self.url, content, **condition)["ETag"]
            except OSError:
                if self.etag() == etag:
                    raise
                return None

    def etag(self) -> str | None:
        """Changes with the object's content; None if there is no such object."""
        with self.storage() as storage:
            try:
                return storage.info(self.url).get("ETag")
            except FileNotFoundError:
                return None

    def objects(self) -> dict[S3Path, str]:
        """The ETag of each object at or below this place."""
        with self.storage() as storage:
            found = storage.find(self.url, detail=True)
        return {
            S3Path(f"s3://{key}"): about["ETag"]
            for key, about in found.items()
            if about["type"] == "file" and not key.endswith("/")
        }

    def name_of(self, below: S3Path) -> str:
        return below.url.removeprefix(f"{self.url}/")

    def copy_in(self, sources: Mapping[str, str]) -> None:
        """Copy objects, within the server, to these names below this place."""
        if sources:
            with self.storage() as storage:
                storage.copy(list(sources.values()), [(self / name).url for name in sources])

    def remove(self, objects: Iterable[S3Path]) -> None:
        if urls := [own.url for own in objects]:
            with self.storage() as storage:
                storage.rm(urls)

    @contextmanager
    def storage(self) -> Iterator[Any]:
        """The file system, with its errors in terms of this place."""
        import s3fs
        from botocore.exceptions import BotoCoreError, NoCredentialsError, PartialCredentialsError

        try:
            # A cached listing would hide what other machines have written since.
            yield s3fs.S3FileSystem(use_listings_cache=False)
        except (NoCredentialsError, PartialCredentialsError, PermissionError) as error:
            raise CredentialsError(
                f"There is no access to {self} ({error}). Set AWS_ACCESS_KEY_ID and "
                "AWS_SECRET_ACCESS_KEY, or AWS_PROFILE, here and on every worker."
            ) from None
        except FileNotFoundError as error:
            if "(NoSuchBucket)" not in str(error.__cause__):
                raise
            raise StoreError(f"The bucket of {self} does not exist. Create it first.") from None
        except (BotoCoreError, OSError) as error:
            raise ServiceError(
                f"Cannot use {self} ({without_secrets(str(error))}). Check the network and "
                "AWS_ENDPOINT_URL, here and on every worker, and run the command again."
            ) from None
        # Its text quotes the setting, which may hold a login.
        except ValueError:
            raise ServiceError(
                f"Cannot use {self}: one of AWS's settings is malformed. Expected an "
                "AWS_ENDPOINT_URL such as https://s3.example.org, and keys without line breaks."
            ) from None


Place = Path | S3Path


def place(path: PathLike | S3Path) -> Place:
    """A store's absolute path, or its place in a bucket if it is named `s3://BUCKET/NAME`."""
    if isinstance(path, S3Path):
        return path
    # `Path` keeps only one of the two slashes.
    scheme, rest = re.findall(r"(?s)(?:(?i:(s3)):/+)?(.*)", os.fspath(path))[0]
    if not scheme:
        return expanded(path).resolve()
    parts = rest.rstrip("/").split("/")
    # s3fs takes *, ? and [ for patterns, and a login has no place in an address that is shown.
    if len(parts) < 2 or not all(re.fullmatch(r"(?!\.\.?$)[\w .+=,()-]+", part) for part in parts):
        raise InputError(
            "Expected an address such as s3://bucket/study/cube.zarr, of letters, digits, spaces "
            "and . _ - + = , ( ) alone. A login belongs in AWS_ACCESS_KEY_ID and "
            "AWS_SECRET_ACCESS_KEY."
        )
    require_extra("s3fs", "s3", "A store on S3")
    return S3Path(f"s3://{'/'.join(parts)}")
