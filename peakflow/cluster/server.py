"""Runs Prefect's server as a child and the fleet's worker beside it. When one ends, so does the other."""

import ipaddress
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

from peakflow.cluster.access import PASSWORD, URL, access_file, read_access, server_home, write_access
from peakflow.cluster.client import lab_client
from peakflow.cluster.settings import bypass_proxy
from peakflow.cluster.worker import work_for_fleet
from peakflow.display.terminal import notify
from peakflow.errors import PeakflowError, UsageError, explained
from peakflow.system import isolation
from peakflow.system.locks import lock_file
from peakflow.system.signals import on_stop

STOP_SECONDS = 10


def serve(host: str, port: int) -> None:
    with _only_server(), _listen(host, port) as listener:
        address = ipaddress.ip_address(listener.getsockname()[0])
        loopback = "::1" if address.version == 6 else "127.0.0.1"
        own_host = loopback if address.is_unspecified else str(address)
        own_url = f"{_site(own_host, port)}/api"
        site = _site(socket.gethostname() if address.is_unspecified else host, port)
        password = _password(f"{site}/api")
        bypass_proxy(own_host)
        process = _start(listener, own_url, password)
        listener.close()  # so that the port closes with the child

        with on_stop(lambda _: _stop(process)):
            threading.Thread(target=_watch, args=[process], daemon=True).start()
            with lab_client(wait=True, address=(own_url, password)) as client:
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


def _site(host: str, port: int) -> str:
    return f"http://[{host}]:{port}" if ":" in host else f"http://{host}:{port}"


def _password(url: str) -> str:
    """The one in Prefect's settings, which is not copied to disk, or else one that lasts from start to start."""
    given: str | None = settings.PREFECT_SERVER_API_AUTH_STRING.value() or settings.PREFECT_API_AUTH_STRING.value()
    if given and not given.isascii():
        raise UsageError("Prefect's server takes only ASCII in a password: change PREFECT_SERVER_API_AUTH_STRING")
    stored = read_access().get(PASSWORD)
    password = given or stored or f"peakflow:{secrets.token_urlsafe()}"
    write_access({URL: url} | ({} if given and given != stored else {PASSWORD: password}))
    return password


def _start(listener: socket.socket, url: str, password: str) -> subprocess.Popen[bytes]:
    defaults = {
        "PREFECT_UI_API_URL": "/api",  # whatever name the browser knows this machine by
        "PREFECT_UI_STATIC_DIRECTORY": str(server_home() / "ui"),  # the package's folder may be read-only
        # Without these, `prefect deployment run --watch` shows that a run failed but not why.
        "PREFECT_SERVER_LOGS_STREAM_OUT_ENABLED": "true",
        "PREFECT_SERVER_LOGS_STREAM_PUBLISHING_ENABLED": "true",
    }
    ours = {URL: url, PASSWORD: password, "PREFECT_SERVER_API_AUTH_STRING": password}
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
