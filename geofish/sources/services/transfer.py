"""Bytes over HTTP and FTP, with bounded retries, and resumed where they broke off."""

import ftplib
import socket
import threading
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import FIRST_EXCEPTION, ThreadPoolExecutor, wait
from contextlib import contextmanager
from pathlib import Path
from typing import Any
from urllib.parse import unquote, urlsplit

import requests
import urllib3

import geofish
from geofish.core import progress
from geofish.core.errors import ServiceError, without_secrets

# Seconds before each further try.
WAITS = (1.0, 2.0, 4.0, 8.0, 16.0)
LONGEST_WAIT = 120.0
# To connect, and between two pieces of a reply; ERDDAP may think for minutes.
TIMEOUT = (30, 300)
AT_ONCE = 4
PASSING_STATUSES = (408, 425, 429, 500, 502, 503, 504)
_PIECE = 1 << 16

_local = threading.local()


class PassingError(ServiceError):
    """A failure that another try may not meet."""

    wait = 0.0


class RefusedError(ServiceError):
    """An address that will not give what is wanted, however often it is tried."""


class AbsentError(RefusedError):
    """The server has nothing at this address."""


def pause(seconds: float) -> None:
    """Sleep, unless the work that this thread is part of has been given up."""
    if getattr(_local, "given_up", threading.Event()).wait(seconds):
        raise ServiceError("The download was stopped.")


def report(share: float) -> None:
    """Say how far this thread's job has come."""
    pause(0)
    getattr(_local, "report", lambda share: None)(share)


def in_parallel[Result](description: str, jobs: Sequence[Callable[[], Result]]) -> list[Result]:
    """Run a few jobs at a time under one progress bar. The first failure stops the others."""
    shares, given_up = [0.0] * len(jobs), threading.Event()

    def run(number: int) -> Result:
        _local.given_up, _local.report = given_up, lambda share: shares.__setitem__(number, share)
        result = jobs[number]()
        shares[number] = 1
        return result

    with progress.track(description) as update, ThreadPoolExecutor(AT_ONCE) as pool:
        futures = [pool.submit(run, number) for number in range(len(jobs))]
        try:
            waiting = set(futures)
            while waiting:
                done, waiting = wait(waiting, 0.2, FIRST_EXCEPTION)
                for future in done:
                    future.result()
                update(int(1000 * sum(shares)), 1000 * len(jobs))
        finally:
            given_up.set()
            pool.shutdown(cancel_futures=True)
    return [future.result() for future in futures]


def with_retries[Result](attempt: Callable[[], Result]) -> Result:
    for seconds in WAITS:
        try:
            return attempt()
        except PassingError as error:
            pause(min(max(seconds, error.wait), LONGEST_WAIT))
    try:
        return attempt()
    except PassingError as error:
        raise ServiceError(
            f"{error} That was the last of {len(WAITS) + 1} tries. Run the command again later; "
            "what has arrived is kept."
        ) from None


def get(url: str) -> bytes:
    """A reply small enough to hold."""

    def attempt() -> bytes:
        with _reply(url, {}) as response:
            return response.content

    return with_retries(attempt)


def download(url: str, target: Path, size: int | None = None) -> None:
    """Fill `target`, going on from what an earlier try left in it if the file is still the same."""
    scheme = urlsplit(url).scheme
    version = target.with_name(f"{target.name}.version")

    def attempt() -> None:
        held = target.stat().st_size if target.exists() and version.exists() else 0
        (_from_ftp if scheme == "ftp" else _from_http)(url, target, version, held)
        if size not in (None, target.stat().st_size):
            arrived = target.stat().st_size
            if arrived > (size or 0):
                target.unlink()
            raise PassingError(f"{without_secrets(url)} gave {arrived:,} bytes; expected {size:,}.")

    with_retries(attempt)
    version.unlink(missing_ok=True)


@contextmanager
def _reply(url: str, headers: dict[str, str]) -> Iterator[requests.Response]:
    if not hasattr(_local, "session"):
        _local.session = requests.Session()
        _local.session.headers["User-Agent"] = f"geofish/{geofish.__version__}"
    try:
        with _local.session.get(url, headers=headers, stream=True, timeout=TIMEOUT) as response:
            if not response.ok and response.status_code != 416:
                raise _refusal(url, response)
            yield response
    except requests.exceptions.SSLError:
        raise ServiceError(
            f"The certificate of {without_secrets(url)} cannot be trusted. Download the files "
            "some other way, and give their `path`."
        ) from None
    except (requests.RequestException, urllib3.exceptions.HTTPError) as error:
        raise _broken_connection(url, error) from None


def _broken_connection(url: str, error: Exception) -> PassingError:
    kind = type(error).__name__
    return PassingError(f"The connection to {without_secrets(url)} failed ({kind}).")


def _refusal(url: str, response: requests.Response) -> ServiceError:
    status = response.status_code
    text = f"{without_secrets(url)} answered {status} {response.reason}."
    if status in PASSING_STATUSES:
        error = PassingError(text)
        asked = response.headers.get("Retry-After", "")
        error.wait = float(asked) if asked.isdecimal() else 0
        return error
    if status in (404, 410):
        return AbsentError(
            f"{text} The data may not be published yet, or have moved; if so, give the new `id` "
            "in a catalog."
        )
    return RefusedError(f"{text} The server refuses this request; check the `id` in the catalog.")


def _from_http(url: str, target: Path, version: Path, held: int) -> None:
    headers = {"Accept-Encoding": "identity"}
    if held:
        # The server sends the rest only if its file is the one that the first part came from.
        headers |= {"Range": f"bytes={held}-", "If-Range": version.read_text("latin-1")}
    with _reply(url, headers) as response:
        mark = response.headers.get("ETag", "W/")
        mark = response.headers.get("Last-Modified", "") if mark.startswith("W/") else mark
        is_rest = response.status_code == 206
        fits = response.headers.get("Content-Range", "").startswith(f"bytes {held}-")
        if response.status_code == 416 or (
            is_rest and not (fits and mark == headers.get("If-Range"))
        ):
            version.unlink(missing_ok=True)
            raise PassingError(f"{without_secrets(url)} would not go on from byte {held:,}.")
        length = response.headers.get("Content-Length", "")
        total = int(length) + held * is_rest if length.isdecimal() else None
        with _writer(target, version, mark, total, is_rest=is_rest) as write:
            for piece in response.raw.stream(_PIECE, decode_content=False):
                write(piece)


def _from_ftp(url: str, target: Path, version: Path, held: int) -> None:
    parts = urlsplit(url)
    path = unquote(parts.path)
    try:
        with ftplib.FTP(timeout=TIMEOUT[0]) as server:
            server.connect(parts.hostname or "", parts.port or 21)
            server.login(unquote(parts.username or ""), unquote(parts.password or ""))
            server.voidcmd("TYPE I")
            total = server.size(path)
            mark = f"{total} {server.voidcmd(f'MDTM {path}')}"
            is_rest = 0 < held <= (total or 0) and mark == version.read_text("latin-1")
            with _writer(target, version, mark, total, is_rest=is_rest) as write:
                server.retrbinary(f"RETR {path}", write, _PIECE, held if is_rest else None)
    except ftplib.error_perm as error:
        kind = AbsentError if str(error).startswith("550") else RefusedError
        raise kind(
            f"{without_secrets(url)} answered {str(error)[:3]}. Check the `id` in the catalog."
        ) from None
    except (ftplib.Error, EOFError, ConnectionError, TimeoutError, socket.gaierror) as error:
        raise _broken_connection(url, error) from None
    if target.stat().st_size != total:
        raise PassingError(
            f"{without_secrets(url)} gave {target.stat().st_size:,} bytes; expected {total:,}."
        )


@contextmanager
def _writer(
    target: Path, version: Path, mark: str, total: int | None, *, is_rest: bool
) -> Iterator[Callable[[bytes], Any]]:
    with target.open("ab" if is_rest else "wb") as file:
        # Written once the old content is gone, so that it never vouches for that.
        if mark:
            version.write_text(mark, "latin-1")
        else:
            version.unlink(missing_ok=True)

        def write(piece: bytes) -> None:
            # Unbuffered, a write to a full disk would drop part of the piece without an error.
            file.write(piece)
            file.flush()
            report(file.tell() / total if total else 0)

        yield write
