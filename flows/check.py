"""Checks the lake, sends its alerts, and publishes the report and the metrics."""

from typing import Any

from prefect.client.schemas.objects import State
from prefect.states import Completed, Failed
from prefect.utilities.annotations import quote

from peakflow.flows import flow
from peakflow.lake.location import Lake
from peakflow.tasks.check import alert, check_lake
from peakflow.tasks.deployed import skip_if_missed
from peakflow.tasks.report import publish_metrics, publish_report


@flow
def check(lake: str | None = None, notify: str | None = None) -> State[Any]:
    """For results that come from no fleet run. Findings do not change its state."""
    if skipped := skip_if_missed():
        return skipped
    faults = check_and_report(Lake.named(lake), notify)
    return Failed(message="; ".join(faults)) if faults else Completed()


def check_and_report(lake: Lake, notify: str | None) -> list[str]:
    """Return what did not finish. The report is published even if the alert cannot be sent."""
    checked = check_lake(lake, return_state=True)
    # Unless they are quoted, Prefect searches the findings for futures, which takes seconds when there are many.
    result: Any = quote(checked.result()) if checked.is_completed() else None
    steps = {
        "check": checked if result is None else alert(lake, result, notify, return_state=True),
        "report": publish_report(lake, result, return_state=True),
    } | ({} if result is None else {"metrics": publish_metrics(lake, result, return_state=True)})
    return [
        f"the {name} did not finish: {state.result(raise_on_failure=False)}"
        for name, state in steps.items()
        if state.is_failed()
    ]
