"""Measures all nodes at once, and says which gave no result and why."""

from collections.abc import Sequence
from typing import Any

from prefect.client.schemas.objects import State
from prefect.states import Completed, Failed

from peakflow.cluster.lab import DEADLINE_MINUTES
from peakflow.cluster.outcome import FleetOutcome
from peakflow.flows import flow
from peakflow.flows.check import check_and_report
from peakflow.lake.location import Lake
from peakflow.measure.run import listed
from peakflow.tasks.deployed import skip_if_missed
from peakflow.tasks.fleet import compare_nodes, start_nodes, wait_for_nodes
from peakflow.tasks.slurm import run_jobs, slurm_settings


@flow
def fleet(
    sweep: str | None = None,
    nodes: list[str] | str | None = None,
    only: list[str] | str | None = None,
    deadline_minutes: float = DEADLINE_MINUTES,
    lake: str | None = None,
    notify: str | None = None,
) -> State[Any]:
    """Run each node's sweep, then the check and the report. Ends as Completed, Queued, Partial or Failed."""
    if skipped := skip_if_missed():
        return skipped
    target, overrides = Lake.named(lake), {"sweep": sweep, "only": listed(only)}
    if slurm := slurm_settings():
        ended = run_jobs(slurm, listed(nodes), overrides, deadline_minutes)
    else:
        ended = wait_for_nodes(start_nodes(listed(nodes), overrides), deadline_minutes)
    outcome = compare_nodes(target, ended)
    return end_as(outcome, [] if outcome.lake_error else check_and_report(target, notify))


def end_as(outcome: FleetOutcome, faults: Sequence[str] = ()) -> State[Any]:
    # Findings do not change the state. A check or report that failed does, or the lab would think that all is well.
    state = "Partial" if faults and outcome.state != "Failed" else outcome.state
    # Partial is of the type Failed, so that `--watch` and alerts on failure notice it.
    end = Failed if state in ("Partial", "Failed") else Completed
    return end(name=state, message="; ".join([*outcome.summary(), *faults]))
