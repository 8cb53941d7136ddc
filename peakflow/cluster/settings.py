"""Sets Prefect up through the environment, which it reads as it is imported."""

import os
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path

from peakflow.cluster.access import CERTIFICATE, CERTIFICATE_FILE, certificate_file
from peakflow.errors import UsageError, explained
from peakflow.system import folders

NO_ANALYTICS = {
    "DO_NOT_TRACK": "1",
    "PREFECT_SERVER_ANALYTICS_ENABLED": "false",
    "PREFECT_CLOUD_ENABLE_ORCHESTRATION_TELEMETRY": "false",
    "PREFECT_TELEMETRY_ENABLE_RESOURCE_METRICS": "false",
}
# Flow runs inherit these from their worker.
NODE_DEFAULTS = {
    "PREFECT_FLOWS_HEARTBEAT_FREQUENCY": "30",  # crash detection counts on it
    "PREFECT_CLIENT_MAX_RETRIES": "8",  # a run waits about 8 minutes for a server that restarts
}
FLEET_DEFAULTS = NODE_DEFAULTS | {"PREFECT_WORKER_QUERY_SECONDS": "2"}  # one worker can afford to ask often


@contextmanager
def analytics_off() -> Iterator[None]:
    """For a user's own process: its settings win, and its environment is the same afterwards."""
    added = {name: value for name, value in NO_ANALYTICS.items() if name not in os.environ}
    os.environ.update(added)
    try:
        yield
    finally:
        for name in added:
            os.environ.pop(name, None)


def load_prefect(defaults: Mapping[str, str] = {}, home: Path | None = None) -> None:
    """Import Prefect for a command. It reads the user's settings, but writes in a folder of ours."""
    from pydantic import ValidationError

    users_home = Path(os.environ.get("PREFECT_HOME", "~/.prefect")).expanduser()
    defaults = {"PREFECT_PROFILES_PATH": str(users_home / "profiles.toml"), **defaults}
    os.environ.update(defaults | os.environ | NO_ANALYTICS, PREFECT_HOME=str(make_home(home)))
    if certificate := os.environ.get(CERTIFICATE):
        os.environ[CERTIFICATE_FILE] = str(certificate_file(certificate, make_home(home)))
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


def make_home(home: Path | None = None) -> Path:
    home = home or folders.node_state() / "prefect"
    with explained(f"cannot keep state in {home}, which XDG_STATE_HOME can move"):
        home.mkdir(mode=0o700, parents=True, exist_ok=True)
    return home


def bypass_proxy(host: str) -> None:
    os.environ["no_proxy"] = ",".join(filter(None, [host, os.getenv("no_proxy") or os.getenv("NO_PROXY")]))
