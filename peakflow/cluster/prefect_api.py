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
from typing import Self

from peakflow.errors import PeakflowError, UsageError
from peakflow.flows import NO_ANALYTICS
from peakflow.system import folders, isolation

START_SECONDS, STOP_SECONDS = 180, 3


@contextmanager
def prefect_api() -> Iterator[Callable[[], None]]:
    """Enter before Prefect is imported. Call what it yields to wait for the server, once other work is done."""
    home = configure()
    os.environ["PREFECT_LOGGING_CONFIG_PATH"] = str(Path(__file__).with_name("prefect_logging.yml"))
    with ExitStack() as stack:
        # Started on spec: reading the user's profile takes Prefect's import, which the server's own can overlap.
        server = None if os.environ.get("PREFECT_API_URL") else stack.enter_context(_EmbeddedServer(home))
        import_prefect()
        from httpx import HTTPError
        from prefect import settings

        if server and settings.PREFECT_API_URL.value():
            stack.close()
            server = None
        if server:
            stack.enter_context(
                settings.temporary_settings(
                    {
                        settings.PREFECT_API_URL: server.url,
                        settings.PREFECT_API_AUTH_STRING: server.password,
                        settings.PREFECT_CLIENT_MAX_RETRIES: 1,  # no one will restart it
                    }
                )
            )
            stack.callback(server.shut_down)
        stack.callback(_send_logs_and_events)
        try:
            yield server.wait if server else _require_answer
        except HTTPError as error:
            raise PeakflowError(f"lost the Prefect server, which costs no finished point: {error}") from error


class _EmbeddedServer:
    def __init__(self, home: Path) -> None:
        self.password = f"peakflow:{secrets.token_urlsafe()}"
        self._log = tempfile.TemporaryFile()  # noqa: SIM115
        environment = {name: value for name, value in os.environ.items() if not name.startswith("PREFECT_")} | {
            **NO_ANALYTICS,
            "PREFECT_HOME": str(home),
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

    def wait(self) -> None:
        bypass_proxy("127.0.0.1")
        end = time.monotonic() + START_SECONDS
        while self._process.poll() is None and time.monotonic() < end:
            with suppress(PeakflowError):
                return _require_answer()
        raise PeakflowError(f"Prefect's embedded server did not start: {isolation.last_words(self._log) or 'it died'}")

    def shut_down(self) -> None:
        """Let it write down what it has been told."""
        self._process.terminate()
        with suppress(subprocess.TimeoutExpired):
            self._process.wait(STOP_SECONDS)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        isolation.kill(self._process)
        self._log.close()


def _send_logs_and_events() -> None:
    from prefect.events.worker import EventsWorker
    from prefect.logging.handlers import APILogWorker

    APILogWorker.drain_all(timeout=STOP_SECONDS)
    EventsWorker.drain_all(timeout=STOP_SECONDS)


def configure(home: Path | None = None) -> Path:
    """Have Prefect read the user's settings, but write in a home of ours. Call before Prefect is imported."""
    home = home or folders.node_state() / "prefect"
    try:
        home.mkdir(mode=0o700, parents=True, exist_ok=True)
    except OSError as error:
        raise PeakflowError(f"cannot keep state in {home}, which XDG_STATE_HOME can move: {error}") from error
    users_home = Path(os.environ.get("PREFECT_HOME", "~/.prefect")).expanduser()
    os.environ.setdefault("PREFECT_PROFILES_PATH", str(users_home / "profiles.toml"))
    os.environ.update(NO_ANALYTICS, PREFECT_HOME=str(home))
    return home


def import_prefect() -> None:
    """It reads its settings meanwhile, and raises on one that is wrong."""
    from pydantic import ValidationError

    try:
        import prefect.context  # noqa: F401
    except (OSError, ValueError) as error:
        cause = str(error)
        if isinstance(error, ValidationError):  # whose own text takes many lines
            first = error.errors()[0]
            cause = f"{'.'.join(map(str, [error.title, *first['loc']]))}: {first['msg']}"
        raise UsageError(
            f"Prefect cannot read its settings ({cause}). They come from PREFECT_ variables, from your profile, "
            "and from .env, prefect.toml and pyproject.toml in the current folder"
        ) from None


def bypass_proxy(host: str) -> None:
    os.environ["no_proxy"] = ",".join(filter(None, [host, os.getenv("no_proxy") or os.getenv("NO_PROXY")]))


def _require_answer() -> None:
    from prefect.client.orchestration import get_client

    try:
        with get_client(sync_client=True) as client:
            client.read_flows(limit=1)  # needs the password, as a health check does not
    except Exception as error:
        raise PeakflowError(
            f"the Prefect server in your settings does not answer ({str(error).partition(chr(10))[0]}). Check "
            "PREFECT_API_URL and PREFECT_API_AUTH_STRING, or unset the first to use an embedded server"
        ) from error
