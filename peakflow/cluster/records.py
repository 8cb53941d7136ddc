"""Reads the lab's deployments and runs from the server."""

from collections.abc import Callable, Iterator
from datetime import datetime
from itertools import count
from typing import Any, TypeVar

from prefect.client.orchestration import SyncPrefectClient
from prefect.client.schemas.filters import DeploymentFilter, FlowFilter, FlowRunFilter, WorkerFilter
from prefect.client.schemas.objects import FlowRun
from prefect.client.schemas.responses import DeploymentResponse
from prefect.client.schemas.sorting import DeploymentSort, FlowRunSort

from peakflow.cluster import names

T = TypeVar("T")

PAGE = 200  # the most that the API gives at once
_MOST_PASSES = 20


def lab_deployments(client: SyncPrefectClient, flow: str) -> dict[str, DeploymentResponse]:
    """The deployments of a flow that `peakflow deploy` made, by name."""
    found = pages(
        client.read_deployments,
        flow_filter=FlowFilter.model_validate({"name": {"any_": [flow]}}),
        deployment_filter=DeploymentFilter.model_validate({"tags": {"all_": [names.TAG]}}),
        sort=DeploymentSort.NAME_ASC,
    )
    return {deployment.name: deployment for deployment in found}


def read_runs(client: SyncPrefectClient, **criteria: Any) -> list[FlowRun]:
    matching = FlowRunFilter.model_validate(criteria)
    return list(pages(client.read_flow_runs, flow_run_filter=matching, sort=FlowRunSort.ID_DESC))


def online_workers(client: SyncPrefectClient) -> set[str]:
    """The server lists them by their last heartbeat, so one that beats meanwhile moves to a page that was read."""
    criteria: dict[str, Any] = {"status": {"any_": ["ONLINE"]}}
    online: set[str] = set()
    for _ in range(_MOST_PASSES):
        matching = WorkerFilter.model_validate(criteria)
        workers = list(pages(client.read_workers_for_work_pool, work_pool_name=names.POOL, worker_filter=matching))
        online |= {worker.name for worker in workers}
        if len(workers) < PAGE:
            break
        criteria["last_heartbeat_time"] = {"after_": workers[0].last_heartbeat_time}
    return online


def presumed_dead_since(run: FlowRun) -> datetime | None:
    """When the automation marked it as crashed. It does that to a living run too, after the server was away."""
    state = run.state
    return state.timestamp if state and state.is_crashed() and state.message == names.SILENT else None


def pages(read: Callable[..., list[T]], **query: Any) -> Iterator[T]:
    for offset in count(0, PAGE):
        yield from (page := read(**query, limit=PAGE, offset=offset))
        if len(page) < PAGE:
            return
