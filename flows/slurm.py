"""`sweep/NODE` in a lab that uses Slurm. It runs on the head node."""

from typing import Any, Literal

from prefect.client.schemas.objects import State

from peakflow.cluster.lab import DEADLINE_MINUTES
from peakflow.cluster.slurm.request import SlurmSettings
from peakflow.flows import flow
from peakflow.flows.fleet import end_as
from peakflow.lake.location import Lake
from peakflow.tasks.deployed import skip_if_missed
from peakflow.tasks.fleet import compare_nodes
from peakflow.tasks.slurm import run_jobs, slurm_settings


@flow
def sweep(
    machine: str,
    lake: str,
    sweep: str = "quick",
    only: list[str] | str | None = None,
    device: list[str | int] | str | int | None = None,
    timer: Literal["auto", "host"] = "auto",
    gpus: int = 0,
    one_at_a_time: bool = False,
    deadline_minutes: float = DEADLINE_MINUTES,
) -> State[Any]:
    """Measure a sweep on one node, through as many jobs as it takes."""
    if skipped := skip_if_missed():
        return skipped
    work = {
        "sweep": sweep,
        "only": only,
        "device": device,
        "timer": timer,
        "gpus": gpus,
        "one_at_a_time": one_at_a_time,
    }
    nodes = run_jobs(slurm_settings() or SlurmSettings(), [machine], work, deadline_minutes)
    return end_as(compare_nodes(Lake.named(lake), nodes))
