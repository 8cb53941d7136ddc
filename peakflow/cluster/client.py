"""Reaches the lab's server, and only if it asks for a password."""

import re
import time
from collections.abc import Iterator
from contextlib import contextmanager

import httpx
from prefect import get_client, settings
from prefect.client.orchestration import SyncPrefectClient

from peakflow.cluster.access import PASSWORD, URL, access_file, read_access
from peakflow.cluster.settings import bypass_proxy
from peakflow.display.terminal import notify
from peakflow.errors import PeakflowError, UsageError, first_line

RETRY_SECONDS = 2


@contextmanager
def lab_client(wait: bool = False, address: tuple[str, str] | None = None) -> Iterator[SyncPrefectClient]:
    """A client of the server in Prefect's settings, or else of this machine's `peakflow server`."""
    url, password = address or _address()
    with settings.temporary_settings({settings.PREFECT_API_URL: url, settings.PREFECT_API_AUTH_STRING: password}):
        try:
            if wait:
                _wait_for_server(url)
            refuse_open_server()
            with get_client(sync_client=True) as client:
                client.read_flows(limit=1)
                yield client
        except httpx.HTTPStatusError as error:
            if error.response.status_code in (401, 403):
                cause = "refused the password" if password else "wants a password"
                raise PeakflowError(
                    f"the server at {url} {cause}: set {PASSWORD} to the server's (for Prefect Cloud, PREFECT_API_KEY)"
                ) from error
            hint = f"; {URL} usually ends in /api" if not url.rstrip("/").endswith("/api") else ""
            answer = f"{error.response.status_code} {error.response.text[:400]}"
            raise PeakflowError(f"the server at {url} answered {answer}{hint}") from error
        except httpx.HTTPError as error:
            raise PeakflowError(f"the server at {url} does not answer ({error}): is it running?") from error


def refuse_open_server() -> None:
    url = settings.PREFECT_API_URL.value()
    # Headers may be what a proxy in front of the server takes for a password.
    with (
        settings.temporary_settings(
            {settings.PREFECT_CLIENT_CUSTOM_HEADERS: {}, settings.PREFECT_CLIENT_MAX_RETRIES: 0}
        ),
        SyncPrefectClient(url) as anonymous,
    ):
        try:
            anonymous.api_version()
        except httpx.HTTPStatusError as error:
            if error.response.is_server_error:  # which says nothing about its password
                raise
            return
        except ValueError:  # a web page, such as a proxy's form for signing in
            return
    raise PeakflowError(
        f"the server at {url} answers without a password, so whoever reaches it could run any command on the nodes. "
        "Set PREFECT_SERVER_API_AUTH_STRING there and restart it, or use `peakflow server`"
    )


def _address() -> tuple[str, str | None]:
    url, password = settings.PREFECT_API_URL.value(), settings.PREFECT_API_AUTH_STRING.value()
    if not url or not password:
        local = read_access()
        url = url or local.get(URL)
        if url == local.get(URL):  # its password goes to no other server
            password = password or local.get(PASSWORD)
    if not url:
        raise UsageError(
            f"no server is known. Start `peakflow server` here, or set {URL} and {PASSWORD} "
            f"as in the file {access_file().name} that it names"
        )
    if not (address := re.fullmatch(r"https?://(\[[0-9a-fA-F:]+\]|[\w.-]+)(:[0-9]{1,5})?(/\S*)?", url)):
        raise UsageError(f"{URL} must be like http://HOST:4200/api. A password belongs in {PASSWORD}")
    if address[1] in ("127.0.0.1", "localhost"):
        bypass_proxy(address[1])
    return url, password or None


def _wait_for_server(url: str) -> None:
    """After a power cut, nodes may be up before it is."""
    told = False
    while True:
        try:
            return refuse_open_server()
        except httpx.HTTPError as error:
            if not told:
                notify(f"waiting for the server at {url} ({first_line(error)})")
            told = True
            time.sleep(RETRY_SECONDS)
