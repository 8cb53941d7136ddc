"""Starts what `peakflow run` needs: the devices, the lake, and the user's Prefect server or else an embedded one."""

import gc
import os
import secrets
import socket
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from typing import Any

from peakflow.cluster.prefect_internals import send_logs_and_events
from peakflow.cluster.settings import NO_ANALYTICS, bypass_proxy, load_prefect, make_home
from peakflow.errors import PeakflowError, first_line
from peakflow.lake.location import Lake
from peakflow.measure.lock import machine_lock
from peakflow.measure.run import Run, prepare
from peakflow.system import isolation

START_SECONDS, STOP_SECONDS = 180, 3


@contextmanager
def starting(plan: Callable[[], Run], lake: Lake) -> Iterator[Callable[[], Run]]:
    """Hold the machine, and start Prefect beside the run, which `plan` makes. Yields the call that waits for both."""

    def begin() -> Run:
        run = plan()
        stack.callback(run.stop)
        run.start()
        return run

    # The lock comes first, since starting Prefect would disturb a run that is measuring.
    with machine_lock(), ExitStack() as stack, ThreadPoolExecutor(1) as pool:
        begun = pool.submit(begin)
        gc.disable()  # collections during Prefect's import find nothing
        sys.setswitchinterval(0.0005)  # or the cards' threads would wait for that import after each point

        def wait() -> Run:
            gc.freeze()
            gc.enable()
            prepare(begun.result().inventory, lake)
            wait_for_server()
            return begun.result()

        with prefect_api() as wait_for_server:
            yield wait


@contextmanager
def prefect_api() -> Iterator[Callable[[], None]]:
    """Import Prefect and give it a server. Yields the call that waits until the server answers."""
    os.environ["PREFECT_LOGGING_CONFIG_PATH"] = str(Path(__file__).with_name("prefect_logging.yml"))
    with ExitStack() as stack:
        # It starts beside Prefect's import, so before we know whether the user's profile names a server.
        server = None if os.environ.get("PREFECT_API_URL") else _EmbeddedServer(stack)
        load_prefect()
        from httpx import HTTPError
        from prefect import settings

        if server and settings.PREFECT_API_URL.value():
            stack.close()
            server = None
        if server:
            ours: dict[Any, object] = {
                settings.PREFECT_API_URL: server.url,
                settings.PREFECT_API_AUTH_STRING: server.password,
                settings.PREFECT_CLIENT_MAX_RETRIES: 1,  # no one will restart it
            }
            stack.enter_context(settings.temporary_settings(ours))
            stack.callback(server.shut_down)
        stack.callback(send_logs_and_events, STOP_SECONDS)
        try:
            yield server.wait if server else _require_answer
        except HTTPError as error:
            raise PeakflowError(f"lost the Prefect server, which costs no finished point: {error}") from error


class _EmbeddedServer:
    def __init__(self, stack: ExitStack) -> None:
        """Closing the stack kills it."""
        self.password = f"peakflow:{secrets.token_urlsafe()}"
        self._log = stack.enter_context(tempfile.TemporaryFile())  # noqa: SIM115
        environment = {name: value for name, value in os.environ.items() if not name.startswith("PREFECT_")} | {
            **NO_ANALYTICS,
            "PREFECT_HOME": str(make_home()),
            "PREFECT_SERVER_API_AUTH_STRING": self.password,
            "PREFECT_SERVER_UI_ENABLED": "false",
            "PREFECT_SERVER_REGISTER_BLOCKS_ON_START": "false",
            "PREFECT_SERVER_DATABASE_MIGRATE_ON_START": "false",
            "PREFECT_SERVER_SERVICES_TRIGGERS_ENABLED": "false",
        }
        # The socket is ours before the server starts, so no one else can answer in its place.
        with socket.create_server(("127.0.0.1", 0)) as listener:
            self.url = f"http://127.0.0.1:{listener.getsockname()[1]}/api"
            self._process = isolation.spawn(
                "peakflow.cluster.embedded_server", listener.fileno(), environment, self._log
            )
        stack.callback(isolation.kill, self._process)

    def wait(self) -> None:
        bypass_proxy("127.0.0.1")
        end = time.monotonic() + START_SECONDS
        while self._process.poll() is None and time.monotonic() < end:
            with suppress(PeakflowError):
                return _require_answer()
        raise PeakflowError(f"Prefect's embedded server did not start: {isolation.last_output(self._log) or 'it died'}")

    def shut_down(self) -> None:
        """Give it time to store what it has received."""
        self._process.terminate()
        with suppress(subprocess.TimeoutExpired):
            self._process.wait(STOP_SECONDS)


def _require_answer() -> None:
    from prefect.client.orchestration import get_client

    try:
        with get_client(sync_client=True) as client:
            client.read_flows(limit=1)  # needs the password, as a health check does not
    except Exception as error:
        raise PeakflowError(
            f"the Prefect server in your settings does not answer ({first_line(error)}). Check "
            "PREFECT_API_URL and PREFECT_API_AUTH_STRING, or unset the first to use an embedded server"
        ) from error
