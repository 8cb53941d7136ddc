"""Measures all nodes at once, and says which gave no result and why."""

from typing import Any

from prefect.client.schemas.objects import State
from prefect.states import Completed, Failed
from prefect.utilities.annotations import quote

from peakflow.cluster.lab import DEADLINE_MINUTES
from peakflow.flows import flow
from peakflow.lake.location import Lake
from peakflow.measure.run import listed
from peakflow.tasks.check import alert, check_lake
from peakflow.tasks.deployed import skip_if_missed
from peakflow.tasks.fleet import compare_nodes, start_nodes, wait_for_nodes
from peakflow.tasks.report import publish_report


@flow
def fleet(
    sweep: str | None = None,
    nodes: list[str] | str | None = None,
    only: list[str] | str | None = None,
    deadline_minutes: float = DEADLINE_MINUTES,
    lake: str | None = None,
    notify: str | None = None,
) -> State[Any]:
    """Run each node's sweep, then the check and the report. Ends as Completed, Partial or Failed."""
    if skipped := skip_if_missed():
        return skipped
    started = start_nodes(listed(nodes), {"sweep": sweep, "only": listed(only)})
    target = Lake.named(lake)
    outcome = compare_nodes(target, wait_for_nodes(started, deadline_minutes))
    faults = [] if outcome.lake_error else _check_and_report(target, notify)
    # Findings do not change the state. A check or report that failed does, or the lab would think that all is well.
    state = "Partial" if faults and outcome.state == "Completed" else outcome.state
    # Partial is of the type Failed, so that `--watch` and alerts on failure notice it.
    end = Completed if state == "Completed" else Failed
    return end(name=state, message="; ".join([*outcome.summary(), *faults]))


def _check_and_report(lake: Lake, notify: str | None) -> list[str]:
    """Return what did not finish. The report is published even if the alert cannot be sent."""
    check = check_lake(lake, return_state=True)
    # Unless they are quoted, Prefect searches the findings for futures, which takes seconds when there are many.
    result: Any = quote(check.result()) if check.is_completed() else None
    steps = {
        "check": check if result is None else alert(lake, result, notify, return_state=True),
        "report": publish_report(lake, result, return_state=True),
    }
    return [
        f"the {name} did not finish: {state.result(raise_on_failure=False)}"
        for name, state in steps.items()
        if state.is_failed()
    ]
