"""Gives a command a Prefect API: the server in the user's settings, or else a private one for its duration."""

import os
import secrets
import socket
import subprocess
import tempfile
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

from peakflow import folders, isolation
from peakflow.errors import PeakflowError

START_SECONDS, STOP_SECONDS = 180, 5

NO_ANALYTICS = {
    "DO_NOT_TRACK": "1",
    "PREFECT_SERVER_ANALYTICS_ENABLED": "false",
    "PREFECT_CLOUD_ENABLE_ORCHESTRATION_TELEMETRY": "false",
    "PREFECT_TELEMETRY_ENABLE_RESOURCE_METRICS": "false",
}


@contextmanager
def prefect_api() -> Iterator[Callable[[], None]]:
    """Enter before Prefect is imported. Call what it yields to wait for the server, once other work is done."""
    home = _configure()
    from prefect.settings import PREFECT_API_AUTH_STRING, PREFECT_API_URL, temporary_settings

    if PREFECT_API_URL.value():
        yield _require_answer
        return
    with ExitStack() as stack:
        log = stack.enter_context(tempfile.TemporaryFile())
        password = f"peakflow:{secrets.token_urlsafe()}"
        # The socket is ours before the server starts, so no one else can answer in its place.
        with socket.create_server(("127.0.0.1", 0)) as listener:
            url = f"http://127.0.0.1:{listener.getsockname()[1]}/api"
            environment = _server_environment(home, password)
            server = isolation.spawn("peakflow.cli.embedded_server", listener.fileno(), environment, log)
        stack.callback(isolation.kill, server)
        stack.enter_context(temporary_settings({PREFECT_API_URL: url, PREFECT_API_AUTH_STRING: password}))
        os.environ["no_proxy"] = ",".join(filter(None, ["127.0.0.1", os.getenv("no_proxy") or os.getenv("NO_PROXY")]))

        def wait() -> None:
            end = time.monotonic() + START_SECONDS
            while server.poll() is None and time.monotonic() < end:
                with suppress(PeakflowError):
                    return _require_answer()
            raise PeakflowError(
                f"Prefect's embedded server did not start; removing {home} loses no result. "
                f"It said: {isolation.last_words(log)}"
            )

        stack.callback(_shut_down, server)
        yield wait


def _shut_down(server: subprocess.Popen[bytes]) -> None:
    from prefect.events.worker import EventsWorker
    from prefect.logging.handlers import APILogWorker

    # Left to the exit, they would retry for a minute against a server that is gone.
    APILogWorker.drain_all(timeout=STOP_SECONDS)
    EventsWorker.drain_all(timeout=STOP_SECONDS)
    server.terminate()
    with suppress(subprocess.TimeoutExpired):
        server.wait(STOP_SECONDS)


def _configure() -> Path:
    """Read the user's Prefect settings, but write nothing among them."""
    home = folders.node_state() / "prefect"
    try:
        home.mkdir(mode=0o700, parents=True, exist_ok=True)
    except OSError as error:
        raise PeakflowError(f"cannot keep state in {home}, which XDG_STATE_HOME can move: {error}") from error
    users_home = Path(os.environ.get("PREFECT_HOME", "~/.prefect")).expanduser()
    os.environ.setdefault("PREFECT_PROFILES_PATH", str(users_home / "profiles.toml"))
    logging = str(Path(__file__).with_name("prefect_logging.yml"))
    os.environ.update(NO_ANALYTICS, PREFECT_HOME=str(home), PREFECT_LOGGING_CONFIG_PATH=logging)
    return home


def _server_environment(home: Path, password: str) -> dict[str, str]:
    return {name: value for name, value in os.environ.items() if not name.startswith("PREFECT_")} | {
        **NO_ANALYTICS,
        "PREFECT_HOME": str(home),
        "PREFECT_SERVER_API_AUTH_STRING": password,
        "PREFECT_SERVER_UI_ENABLED": "false",
        "PREFECT_SERVER_REGISTER_BLOCKS_ON_START": "false",
    }


def _require_answer() -> None:
    from prefect.client.orchestration import get_client

    with get_client(sync_client=True) as client:
        try:
            client.hello()
        except Exception as error:
            raise PeakflowError(
                f"the Prefect server in your settings does not answer ({error}). Check PREFECT_API_URL and "
                "PREFECT_API_AUTH_STRING, or unset the first to use an embedded server"
            ) from error
