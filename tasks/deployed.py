"""What a run needs of the server when it comes from one of the lab's deployments."""

from collections.abc import Iterator
from contextlib import contextmanager
from datetime import UTC, datetime, timedelta
from typing import Any

from prefect import get_run_logger
from prefect.client.orchestration import SyncPrefectClient
from prefect.client.schemas.objects import FlowRun, State
from prefect.context import FlowRunContext, SyncClientContext
from prefect.states import Cancelled

from peakflow.cluster import names
from peakflow.cluster.records import read_runs
from peakflow.display.terminal import notify
from peakflow.sweeps.points import Sweep
from peakflow.sweeps.reader import load_sweep, parse_sweep

# A night's run must not start in the working day because the server was down.
MISSED_AFTER = timedelta(hours=1)


@contextmanager
def run_client() -> Iterator[SyncPrefectClient]:
    """The run's own client. It waits for a server that restarts, where a new one would give up at once."""
    with SyncClientContext.get_or_create() as context:
        yield context.client


def skip_if_missed() -> State[Any] | None:
    """The state to end in, if this run is too late or an equal, newer one is due. Those between them are cancelled."""
    if not (run := _deployed_run()) or run.run_count > 1:  # a resumed fleet run has nodes to report on
        return None
    now = datetime.now(UTC)
    if run.auto_scheduled and now - _due(run) > MISSED_AFTER:
        return Cancelled(name="Missed", message="no worker took it within an hour of its time")
    with run_client() as client:
        others = read_runs(
            client,
            id={"not_any_": [run.id]},
            deployment_id={"any_": [run.deployment_id]},
            state={"type": {"any_": ["SCHEDULED", "PENDING", "RUNNING"]}},  # the fleet's worker starts several at once
            expected_start_time={"before_": now},
        )
        equals = [run, *(other for other in others if other.parameters == run.parameters)]
        *older, newest = sorted(equals, key=lambda one: (_due(one), one.id))
        message = f"the newer run {newest.name} takes its place"
        for other in older:
            if other is not run and other.state and other.state.is_scheduled():
                client.set_flow_run_state(other.id, Cancelled(name="Missed", message=message))
    return None if newest is run else Cancelled(name="Missed", message=message)


def find_sweep(name: str) -> Sweep:
    """A sweep that came with the deployment, or else one of this machine."""
    text = deployed_schema().get(names.SWEEP_FILES, {}).get(name)
    return parse_sweep(name, text, place=name) if text else load_sweep(name)


def deployed_schema() -> dict[str, Any]:
    """Where `deploy` keeps what is no parameter."""
    if not (run := _deployed_run()) or not run.deployment_id:
        return {}
    with run_client() as client:
        return client.read_deployment(run.deployment_id).parameter_openapi_schema or {}


def announce(run_id: str) -> None:
    """Let the fleet find this run's rows in the lake."""
    if run := _deployed_run():
        with run_client() as client:
            client.update_flow_run_labels(run.id, {names.RUN_ID_LABEL: run_id})


def tell(text: str) -> None:
    """Say what a run waits for. A deployed run has no terminal, so this goes to its log."""
    (get_run_logger().warning if _deployed_run() else notify)(text)


def _deployed_run() -> FlowRun | None:
    context = FlowRunContext.get()
    return context.flow_run if context and context.flow_run and context.flow_run.deployment_id else None


def _due(run: FlowRun) -> datetime:
    return run.expected_start_time or datetime.now(UTC)
