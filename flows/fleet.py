"""Measures all nodes at once, and says which gave no result and why."""

from typing import Any

from prefect import flow
from prefect.client.schemas.objects import State
from prefect.states import Completed, Failed

from peakflow.cluster.lab import DEADLINE_MINUTES
from peakflow.flows.report import report
from peakflow.lake.location import Lake
from peakflow.tasks.check import check_lake
from peakflow.tasks.deployed import listed, skip_if_missed
from peakflow.tasks.fleet import compare_nodes, start_nodes, wait_for_nodes


@flow(name="fleet", persist_result=False)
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
    outcome = compare_nodes(Lake.named(lake), wait_for_nodes(started, deadline_minutes))
    verdict, summary = outcome.verdict, outcome.summary()
    if not outcome.lake_error:
        check, page = check_lake(Lake.named(lake), notify, return_state=True), report(lake, return_state=True)
        # Findings leave the verdict alone, but a lab must not take a broken check or an old page for good news.
        for name, state in ("check", check), ("report", page):
            if state.is_failed():
                verdict = "Partial" if verdict == "Completed" else verdict
                summary.append(f"the {name} did not finish: {state.result(raise_on_failure=False)}")
    # Partial is of the type Failed, so that `--watch` and alerts on failure notice it.
    end = Completed if verdict == "Completed" else Failed
    return end(name=verdict, message="; ".join(summary))
