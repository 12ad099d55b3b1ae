"""The Climate Data Store's login and queue, through ECMWF's own client."""

import os
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

import requests

from geofish.core.errors import CredentialsError, GeofishError, ServiceError
from geofish.sources.services import transfer
from geofish.sources.services.request import Request

DEFAULT_URL = "https://cds.climate.copernicus.eu/api"
# Seconds. Fast polling is refused with 429; a job that waits longer goes on in the next run.
POLL_EVERY = (2.0, 60.0)
LONGEST_QUEUE = 12 * 3600
_HOW_TO_LOG_IN = (
    "Put your token from https://cds.climate.copernicus.eu/profile in ~/.cdsapirc, as the line "
    "`key: TOKEN`, or in CDSAPI_KEY."
)


class TooLargeError(ServiceError):
    """The service wants the request in smaller parts."""


def credentials() -> tuple[str, str]:
    """The address and the token, from where cdsapi or its successor would take them."""
    from ecmwf.datastores.config import read_config

    found: dict[str, str] = {}
    for prefix, file in (
        ("CDSAPI", os.environ.get("CDSAPI_RC", "~/.cdsapirc")),
        ("ECMWF_DATASTORES", None),
    ):
        with suppress(OSError, ValueError):
            found = {name.strip(): value for name, value in read_config(file).items()}
        found |= {
            name: value
            for name in ("url", "key")
            if (value := os.environ.get(f"{prefix}_{name.upper()}"))
        }
        if key := found.get("key", "").strip():
            if ":" in key or not (key.isascii() and key.isprintable()):
                raise CredentialsError(
                    f"The CDS key is not a token of the present service. {_HOW_TO_LOG_IN}"
                )
            return found.get("url", DEFAULT_URL), key
        found = {}
    raise CredentialsError(
        f"The Climate Data Store needs a token, and none was found. {_HOW_TO_LOG_IN}"
    )


def finished_job(request: Request, inputs: dict[str, Any], saved: Path) -> tuple[str, int]:
    """The address and size of the result. A job that an earlier run left is taken up again."""
    from ecmwf.datastores import Client

    url, key = credentials()
    with _explained(request, key), requests.Session() as session:
        client = Client(
            url,
            key,
            progress=False,
            maximum_tries=len(transfer.WAITS) + 1,
            retry_after=transfer.WAITS[-1],
            session=session,
        )
        if saved.exists():
            with suppress(requests.HTTPError, RuntimeError):
                return _result_of(client.get_remote(saved.read_text()))
            saved.unlink()
        job = client.submit(request.id, inputs)
        saved.write_text(job.request_id)
        return _result_of(job)


def _result_of(job: Any) -> tuple[str, int]:
    seconds, deadline = POLL_EVERY[0], time.monotonic() + LONGEST_QUEUE
    while not job.results_ready:
        if time.monotonic() > deadline:
            raise ServiceError(
                f"The Climate Data Store has kept a job waiting for {LONGEST_QUEUE / 3600:g} "
                "hours. Run the command again; it keeps its place in the queue."
            )
        transfer.pause(seconds)
        seconds = min(1.5 * seconds, POLL_EVERY[1])
    results = job.get_results()
    return results.location, results.content_length


@contextmanager
def _explained(request: Request, key: str) -> Iterator[None]:
    from ecmwf.datastores.processing import LinkError

    try:
        yield
    except GeofishError:
        raise
    except (requests.RequestException, RuntimeError, LinkError, KeyError) as error:
        text = " ".join(str(error).replace(key, "***").split())[:600]
        status = getattr(getattr(error, "response", None), "status_code", None)
        if "too large" in text.lower() or "cost limit" in text.lower():
            raise TooLargeError(
                f"The Climate Data Store finds even one step too large: {text}"
            ) from None
        if "licence" in text.lower():
            raise CredentialsError(
                f"Accept the licence of {request.id} once, on its web page. The service says: "
                f"{text}"
            ) from None
        if status in (401, 403):
            raise CredentialsError(
                f"The Climate Data Store refuses the token ({status}). {_HOW_TO_LOG_IN}"
            ) from None
        raise ServiceError(
            f"The Climate Data Store failed on {request.id}: {text}. Run the command again "
            "later; what has arrived is kept."
        ) from None
