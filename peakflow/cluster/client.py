"""Reaches the lab's server, and only if it asks for a password."""

import re
import time
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from typing import Any

import httpx
from prefect import get_client, settings
from prefect.client.orchestration import SyncPrefectClient

from peakflow.cluster.access import CERTIFICATE, PASSWORD, URL, access_file, certificate_file, read_access
from peakflow.cluster.settings import bypass_proxy, make_home
from peakflow.display.terminal import notify
from peakflow.errors import PeakflowError, UsageError, first_line

RETRY_SECONDS = 2


@contextmanager
def lab_client(wait: bool = False, address: Mapping[str, str] | None = None) -> Iterator[SyncPrefectClient]:
    """A client of the server in Prefect's settings, or else of this machine's `peakflow server`."""
    address = address or _address()
    url, password = address[URL], address.get(PASSWORD)
    ours: dict[Any, object] = {settings.PREFECT_API_URL: url, settings.PREFECT_API_AUTH_STRING: password}
    if CERTIFICATE in address:
        ours[settings.PREFECT_API_SSL_CERT_FILE] = str(certificate_file(address[CERTIFICATE], make_home()))
    with settings.temporary_settings(ours):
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
            if _is_untrusted(error):
                raise PeakflowError(
                    f"the certificate of the server at {url} is not trusted ({error}). Use the server's present "
                    "client.env, and put the root of a private authority at the end of its --cert file"
                ) from error
            raise PeakflowError(f"the server at {url} does not answer ({error}): {_guess(url, error)}") from error


def _is_untrusted(error: httpx.HTTPError) -> bool:
    return "CERTIFICATE_VERIFY_FAILED" in str(error)


def _guess(url: str, error: httpx.HTTPError) -> str:
    if url.startswith("http:") and isinstance(error, httpx.RemoteProtocolError | httpx.ReadError):
        return "if it speaks TLS, copy its client.env again"
    return "is it running?"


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


def _address() -> dict[str, str]:
    url, password = settings.PREFECT_API_URL.value(), settings.PREFECT_API_AUTH_STRING.value()
    local = read_access() if not url or not password or url.startswith("https:") else {}
    url = url or local.get(URL)
    if not url:
        raise UsageError(
            f"no server is known. Start `peakflow server` here, or set {URL} and {PASSWORD} "
            f"as in the file {access_file().name} that it names"
        )
    if not (address := re.fullmatch(r"https?://(\[[0-9a-fA-F:]+\]|[\w.-]+)(:[0-9]{1,5})?(/\S*)?", url)):
        raise UsageError(f"{URL} must be like http://HOST:4200/api. A password belongs in {PASSWORD}")
    if address[1] in ("127.0.0.1", "localhost"):
        bypass_proxy(address[1])
    own = local if url == local.get(URL) else {}  # its password goes to no other server
    return own | {URL: url} | ({PASSWORD: password} if password else {})


def _wait_for_server(url: str) -> None:
    """After a power cut, nodes may be up before it is."""
    told = False
    while True:
        try:
            return refuse_open_server()
        except httpx.HTTPError as error:
            if _is_untrusted(error):
                raise
            if not told:
                notify(f"waiting for the server at {url} ({first_line(error)}): {_guess(url, error)}")
            told = True
            time.sleep(RETRY_SECONDS)
