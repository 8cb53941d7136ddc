"""Measuring nodes through Slurm's jobs."""

import json
import time
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from datetime import UTC, datetime, timedelta
from typing import Any

from prefect import get_run_logger, task
from prefect.cache_policies import NO_CACHE
from prefect.client.orchestration import SyncPrefectClient
from prefect.client.schemas.objects import FlowRun
from prefect.client.schemas.responses import DeploymentResponse
from prefect.runtime import flow_run

from peakflow.cluster import names
from peakflow.cluster.outcome import NodeOutcome, described
from peakflow.cluster.records import lab_deployments, read_runs
from peakflow.cluster.slurm.commands import SlurmError, cancel
from peakflow.cluster.slurm.request import SlurmSettings, Work, outdated_jobs, stamp
from peakflow.cluster.slurm.rounds import Round
from peakflow.errors import PeakflowError
from peakflow.lake import packs
from peakflow.lake.location import Lake
from peakflow.measure.run import listed
from peakflow.tasks.deployed import deployed_schema, run_client

# The pause grows while nothing changes, to spare the controller. A queued job takes a GPU that comes free by itself.
FIRST_PAUSE_SECONDS, LONGEST_PAUSE_SECONDS = 1.0, 30.0


def slurm_settings() -> SlurmSettings | None:
    """Those of this run's deployment, if its lab uses Slurm."""
    settings = deployed_schema().get(names.SLURM)
    return None if settings is None else SlurmSettings(**settings)


@task(name="run jobs", cache_policy=NO_CACHE)
def run_jobs(
    settings: SlurmSettings, nodes: Sequence[str], overrides: Mapping[str, Any], deadline_minutes: float
) -> list[NodeOutcome]:
    """With no nodes named, on all. Jobs that wait at the deadline stay in the queue."""
    with run_client() as client:
        deployed = lab_deployments(client, names.NODE_FLOW)
        works = [_work(found, overrides) for node, found in deployed.items() if node in nodes or not nodes]
        with suppress(SlurmError):  # A run that was under way during a deploy may have left one.
            cancel(outdated_jobs({work.lake for work in works}, set(map(_stamp, deployed.values()))))
        gone = [
            NodeOutcome(node, "Deleted", problem="its deployment was deleted") for node in nodes if node not in deployed
        ]
        return _measure(client, settings, works, timedelta(minutes=deadline_minutes)) + gone if works else gone


def _stamp(deployment: DeploymentResponse) -> str:
    return stamp(deployment.parameters, deployment.parameter_openapi_schema)


def _work(deployment: DeploymentResponse, overrides: Mapping[str, Any]) -> Work:
    given = deployment.parameters | {name: value for name, value in overrides.items() if value not in (None, [])}
    given.pop("deadline_minutes", None)
    text = (deployment.parameter_openapi_schema or {}).get(names.SWEEP_FILES, {}).get(given["sweep"])
    work = replace(
        Work(**given),
        deployed=_stamp(deployment),
        sweep_text=text,
        only=listed(given.get("only")),
        device=listed(given.get("device")),
    )
    work.points()  # so that an `only` which matches nothing is refused before it takes a GPU
    return work


def _measure(
    client: SyncPrefectClient, settings: SlurmSettings, works: list[Work], time_allowed: timedelta
) -> list[NodeOutcome]:
    def remember(jobs: dict[str, list[str]]) -> None:
        client.update_flow_run_labels(run.id, {names.JOBS_LABEL: json.dumps(jobs)})

    run = client.read_flow_run(flow_run.id)
    round = Round(settings, works, _jobs_of(run), remember)
    try:
        _follow(round, (run.start_time or datetime.now(UTC)) + time_allowed)  # from its first start, if resumed
    except BaseException:
        # A server that stops ends its runs too, and then resumes them.
        if (state := client.read_flow_run(run.id).state) and (state.is_cancelling() or state.is_cancelled()):
            _cancel_jobs(client, round)
        raise
    round.read_rows()
    with suppress(PeakflowError):
        packs.refresh(Lake(works[0].lake))
    return round.outcomes()


def _cancel_jobs(client: SyncPrefectClient, round: Round) -> None:
    """But not those that another run follows too."""
    others = read_runs(client, id={"not_any_": [flow_run.id]}, state={"type": {"any_": ["RUNNING"]}})
    try:
        round.cancel(but={id for run in others for ids in _jobs_of(run).values() for id in ids})
    except SlurmError as error:
        get_run_logger().error("its jobs are not cancelled (%s): use `scancel` on those called peakflow-NODE", error)


def _jobs_of(run: FlowRun) -> dict[str, list[str]]:
    return dict(json.loads(str((run.labels or {}).get(names.JOBS_LABEL, "{}"))))


def _follow(round: Round, deadline: datetime) -> None:
    told, pause = "", FIRST_PAUSE_SECONDS
    while True:
        left = (deadline - datetime.now(UTC)).total_seconds()
        try:
            round.step()
            if not (awaited := round.awaited()) or left <= 0:
                return
            news = f"waiting for {described(awaited)}"
        except SlurmError as error:
            if left <= 0 or not error.may_pass:
                raise
            news = f"Slurm does not answer: {error}"
        pause = min(1.3 * pause, LONGEST_PAUSE_SECONDS) if news == told else FIRST_PAUSE_SECONDS
        if told != (told := news):
            get_run_logger().info("%s", news)
        time.sleep(min(pause, left))
