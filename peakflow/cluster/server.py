"""Runs Prefect's server as a child and the fleet's worker beside it. When one ends, so does the other."""

import base64
import ipaddress
import json
import os
import secrets
import signal
import socket
import subprocess
import sys
import threading
from contextlib import ExitStack, suppress
from typing import NoReturn

import psutil
from prefect import settings

from peakflow.cluster.access import (
    CERTIFICATE,
    CERTIFICATE_FILE,
    PASSWORD,
    TLS_FILES,
    URL,
    access_file,
    certificate_file,
    read_access,
    server_home,
    write_access,
)
from peakflow.cluster.certificates import Certificate, own_certificate
from peakflow.cluster.client import lab_client
from peakflow.cluster.settings import bypass_proxy
from peakflow.cluster.worker import work_for_fleet
from peakflow.display.terminal import notify
from peakflow.errors import PeakflowError, UsageError, explained
from peakflow.system import isolation
from peakflow.system.locks import lock_file
from peakflow.system.signals import on_stop

STOP_SECONDS = 10


def serve(host: str, port: int, certificate: Certificate | None = None, is_plain: bool = False) -> None:
    """Beyond loopback it speaks TLS, with a certificate of its own if it is given none, unless `is_plain`."""
    with _only_server(), _listen(host, port) as listener:
        address = ipaddress.ip_address(listener.getsockname()[0])
        loopback = "::1" if address.version == 6 else "127.0.0.1"
        own_host = loopback if address.is_unspecified else str(address)
        name = socket.gethostname() if address.is_unspecified else host
        if certificate:
            name = own_host = certificate.name_for(name)
        elif not (address.is_loopback or is_plain):
            certificate = own_certificate([name, own_host])
        site = _site(name, port, certificate)
        access = _access(f"{site}/api", certificate) | {URL: f"{_site(own_host, port, certificate)}/api"}
        bypass_proxy(own_host)
        process = _start(listener, access, certificate)
        listener.close()  # so that the port closes with the child

        with on_stop(lambda _: _stop(process)):
            threading.Thread(target=_watch, args=[process], daemon=True).start()
            with lab_client(wait=True, address=access) as client:
                notify(f"the server is at {site}; workers and `prefect` need the settings in {access_file()}")
                if address.is_loopback:
                    notify("only this machine can reach it: give --host for others")
                # This stops the worker's event loop too, so that it cannot report the killed runs as crashed.
                work_for_fleet(client, before_stop=lambda: _stop(process))


def _only_server() -> ExitStack:
    with explained("cannot keep the server's state, which XDG_STATE_HOME can move"), suppress(BlockingIOError):
        return lock_file(server_home() / "server.lock", wait=False)
    raise PeakflowError(f"another `peakflow server` is using {server_home()}")


def _listen(host: str, port: int) -> socket.socket:
    if not host.strip():  # as from an unset variable. A socket would take it for every interface
        raise UsageError("--host is empty")
    with explained(f"cannot listen on {host}, port {port}; see --host and --port", TypeError, ValueError):
        return socket.create_server((host, port), family=socket.AF_INET6 if ":" in host else socket.AF_INET)


def _site(host: str, port: int, certificate: Certificate | None) -> str:
    return f"{'https' if certificate else 'http'}://{f'[{host}]' if ':' in host else host}:{port}"


def _access(url: str, certificate: Certificate | None) -> dict[str, str]:
    """Writes client.env. A password from Prefect's settings is not copied there, and any other is kept."""
    given: str | None = settings.PREFECT_SERVER_API_AUTH_STRING.value() or settings.PREFECT_API_AUTH_STRING.value()
    if given and not given.isascii():
        raise UsageError("Prefect's server takes only ASCII in a password: change PREFECT_SERVER_API_AUTH_STRING")
    stored = read_access().get(PASSWORD)
    password = given or stored or f"peakflow:{secrets.token_urlsafe()}"
    access = {URL: url}
    if certificate and certificate.root:
        access[CERTIFICATE] = base64.b64encode(certificate.root).decode()
        access[CERTIFICATE_FILE] = str(certificate_file(access[CERTIFICATE], server_home()))
    write_access(access | ({} if given and given != stored else {PASSWORD: password}))
    return access | {PASSWORD: password}


def _start(listener: socket.socket, access: dict[str, str], certificate: Certificate | None) -> subprocess.Popen[bytes]:
    defaults = {
        "PREFECT_UI_API_URL": "/api",  # whatever name the browser knows this machine by
        "PREFECT_UI_STATIC_DIRECTORY": str(server_home() / "ui"),  # the package's folder may be read-only
        # Without these, `prefect deployment run --watch` shows that a run failed but not why.
        "PREFECT_SERVER_LOGS_STREAM_OUT_ENABLED": "true",
        "PREFECT_SERVER_LOGS_STREAM_PUBLISHING_ENABLED": "true",
    }
    ours = access | {"PREFECT_SERVER_API_AUTH_STRING": access[PASSWORD]}
    ours |= {TLS_FILES: json.dumps([str(certificate.file), str(certificate.key_file)] if certificate else [None, None])}
    environment = defaults | dict(os.environ) | ours
    return isolation.spawn("peakflow.cluster.server_process", listener.fileno(), environment, sys.stderr.buffer)


def _watch(process: subprocess.Popen[bytes]) -> None:
    process.wait()
    os.kill(os.getpid(), signal.SIGTERM)


def _stop(process: subprocess.Popen[bytes]) -> NoReturn:
    """Fleet runs are killed and the server is not told, so that the next start finds and resumes them."""
    has_died = process.returncode is not None
    for child in psutil.Process().children(recursive=True):
        with suppress(psutil.NoSuchProcess):
            child.terminate() if child.pid == process.pid else child.kill()
    with suppress(subprocess.TimeoutExpired):
        process.wait(STOP_SECONDS)
    if has_died:
        notify(f"Prefect's server ended with status {process.returncode}; its own message is above")
    os._exit(int(has_died))
