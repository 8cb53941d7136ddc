"""Starting a sweep on each node, waiting for them, and showing the result."""

import time
from collections.abc import Mapping
from datetime import UTC, datetime, timedelta
from functools import partial
from typing import Any, cast
from uuid import UUID

from httpx import HTTPError
from prefect import get_run_logger, task
from prefect.artifacts import create_table_artifact
from prefect.cache_policies import NO_CACHE
from prefect.client.orchestration import SyncPrefectClient
from prefect.client.schemas.objects import FlowRun
from prefect.deployments import run_deployment
from prefect.runtime import flow_run
from prefect.states import Cancelled

from peakflow.cluster import names
from peakflow.cluster.outcome import FleetOutcome, NodeOutcome, assess, described
from peakflow.cluster.prefect_internals import cause_of_failure
from peakflow.cluster.records import lab_deployments, online_workers, presumed_dead_since, read_runs
from peakflow.errors import UsageError
from peakflow.lake.location import Lake
from peakflow.tasks.deployed import run_client

POLL_SECONDS = 2
# Time for a node to finish a reboot. After it, one dead node does not hold up the result until the deadline.
OFFLINE_GRACE = timedelta(minutes=5)
REVIVAL_GRACE = timedelta(minutes=1)  # for a worker to report that a run which was marked as crashed still lives


@task(name="start nodes", cache_policy=NO_CACHE)
def start_nodes(nodes: list[str], overrides: dict[str, Any]) -> dict[str, UUID | None]:
    """The flow run of each node, or None if it has no deployment. With no nodes named, of all."""
    with run_client() as client:
        deployed = lab_deployments(client, names.NODE_FLOW)
    if not nodes and not deployed:
        raise UsageError("no node is deployed: run `peakflow deploy` with the lab file")
    parameters = {name: value for name, value in overrides.items() if value}
    # With the key, a fleet run that is resumed finds its nodes' runs again and does not repeat them.
    start = partial(run_deployment, parameters=parameters, timeout=0)
    return dict.fromkeys(sorted(nodes)) | {
        node: cast(FlowRun, start(f"{names.NODE_FLOW}/{node}", idempotency_key=f"{flow_run.id}/{node}")).id
        for node in deployed
        if node in nodes or not nodes
    }


@task(name="wait for nodes", cache_policy=NO_CACHE)
def wait_for_nodes(started: dict[str, UUID | None], deadline_minutes: float) -> list[NodeOutcome]:
    """Runs that have not begun by then are cancelled. Those under way go on, and reach the lake later."""
    with run_client() as client:
        began = client.read_flow_run(flow_run.id).start_time or datetime.now(UTC)  # its first start, if resumed
        told = ""
        while True:
            waited = datetime.now(UTC) - began
            is_over = waited >= timedelta(minutes=deadline_minutes)
            try:
                runs = _current(client, started)
                if is_over or waited >= OFFLINE_GRACE:
                    runs |= _cancel_waiting(client, runs, is_over)
                awaited = {node: run for node, run in runs.items() if not _has_ended(run)}
                if is_over or not awaited:
                    return [_outcome(node, runs.get(node)) for node in started]
                if told != (told := described({node: run.state_name for node, run in awaited.items()})):
                    get_run_logger().info("waiting for %s", told)
            except HTTPError as error:
                if is_over:
                    raise
                get_run_logger().warning("the server does not answer: %s", error)
            time.sleep(POLL_SECONDS)


@task(name="compare nodes", cache_policy=NO_CACHE)
def compare_nodes(lake: Lake, nodes: list[NodeOutcome]) -> FleetOutcome:
    outcome = assess(lake, nodes)
    summary = "\n".join(f"    {line}" for line in outcome.summary())  # indented, Markdown leaves it as it is
    create_table_artifact(outcome.table, key="fleet", description=f"{outcome.state}\n\n{summary}")
    results = [
        {"node": one.node, "result": outcome.result_of(one), "state": one.state, "why": one.problem or one.held_up}
        | {"run_id": " ".join(one.run_ids) or None}
        for one in outcome.nodes
    ]
    create_table_artifact(results, key="fleet-nodes", description="What each node gave")
    return outcome


def _current(client: SyncPrefectClient, started: Mapping[str, UUID | None]) -> dict[str, FlowRun]:
    ids = [run_id for run_id in started.values() if run_id]
    runs = {run.id: run for run in read_runs(client, id={"any_": ids})} if ids else {}
    return {node: runs[run_id] for node, run_id in started.items() if run_id in runs}


def _has_ended(run: FlowRun) -> bool:
    if since := presumed_dead_since(run):
        return datetime.now(UTC) - since >= REVIVAL_GRACE
    return bool(run.state and run.state.is_final())


def _cancel_waiting(client: SyncPrefectClient, runs: dict[str, FlowRun], is_over: bool) -> dict[str, FlowRun]:
    """Cancel the runs that still wait: all at the deadline, and before it those of offline nodes."""
    waiting = {node: run for node, run in runs.items() if run.state and run.state.is_scheduled()}
    if not waiting:
        return {}
    online = online_workers(client)
    cancelled = {}
    for node, run in waiting.items():
        if is_over or node not in online:
            why = "its worker did not start the run by the deadline" if node in online else "its worker is offline"
            client.set_flow_run_state(run.id, Cancelled(name="Missed", message=why))
            cancelled[node] = run.id
    return _current(client, cancelled)


def _outcome(node: str, run: FlowRun | None) -> NodeOutcome:
    if not run or not run.state:
        return NodeOutcome(node, "Deleted", problem="its run or its deployment was deleted")
    state, run_id = run.state, str((run.labels or {}).get(names.RUN_ID_LABEL, "")) or None
    if state.is_completed():
        problem = None
    elif state.is_final():
        problem = cause_of_failure(state.message or str(state.name))
    else:
        problem = "it was still running at the deadline"
    return NodeOutcome(node, str(state.name), (run_id,) if run_id else (), problem)
