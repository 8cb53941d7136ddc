"""Turns the changes of each series into findings, with what came with them."""

from math import exp, expm1

from peakflow.checking import causes
from peakflow.checking.events import Event
from peakflow.checking.findings import UNKNOWN_CAUSE, Finding, Kind, State, measures
from peakflow.checking.history import History, moment, naming
from peakflow.checking.statistics.changes import LEAST_POINTS
from peakflow.checking.witnesses import Witnesses
from peakflow.display.labels import counted
from peakflow.lake.schema import Row


def change_findings(history: History, events: list[Event]) -> list[Finding]:
    rows = history.rows([event.position for event in events])
    contexts = history.contexts([span for event in events for span in (event.before, event.after)])
    witnesses = Witnesses(history, events, rows)
    return [
        _finding(history, witnesses, *parts) for parts in zip(events, rows, contexts[::2], contexts[1::2], strict=True)
    ]


def _finding(history: History, witnesses: Witnesses, event: Event, row: Row, before: Row, after: Row) -> Finding:
    change, days = event.change, history.days_of(row)
    step = change.after - change.before
    said, shared = [], None
    if not change.is_drift:  # Whatever was swapped at one moment of a drift did not cause it.
        for swap in causes.swaps(before, after):
            remark, blamed = witnesses.on_driver(event, row, swap) if swap.column == "driver" else ("", True)
            said.append(f"{swap}{remark}")
            shared = shared or (str(swap) if blamed else None)
        said += filter(None, [causes.move(before, after)])
    physical = list(causes.hardware(before, after, row["benchmark"], step))
    said += physical
    if not shared and not physical and not change.is_drift and (others := witnesses.same_day(event, row)):
        shared = f"{moment(event.at):%Y-%m-%d}"
        said = said or [f"{UNKNOWN_CAUSE}, but {counted(others, 'other machine')} changed that day too"]
    state = event.state
    if state in (State.OPEN, State.UNCONFIRMED) and (row["is_replaced"] or row["is_dropped"]):
        state = State.PAST
    if state is State.OPEN and len(then := list(set(after["machine"]))) == 1 and then[0] not in (None, row["machine"]):
        elsewhere = [day for day in days if day.machine == row["machine"] and event.at < day.began <= event.last_at]
        if len(elsewhere) >= LEAST_POINTS:
            said.append(f"the fault followed the card from {then[0]} to {row['machine']}")
    evidence = [
        f"{'a drift over' if change.is_drift else 'a step that held for'} {counted(change.points, 'run')}",
        f"noise {100 * change.noise:.1f}%",
    ]
    last_old, first_new = moment(event.before.last).date(), moment(event.after.first).date()
    if not change.is_drift and change.earliest < change.latest and last_old < first_new:
        evidence.append(f"it began after {last_old}, by {first_new}")
    if event.present != change.after:
        net = row["sign"] * expm1(row["sign"] * (event.present - change.before))
        evidence.append(f"after later changes it stands at {net:+.1%}")
    if not said:
        evidence += filter(None, [causes.telemetry(before, after)])
    return Finding(
        kind=Kind.CHANGE,
        **naming(row),
        **measures(exp(row["sign"] * change.before), exp(row["sign"] * change.after), row["sign"]),
        since=moment(event.at),
        seen_at=moment(event.last_at),
        cause="; ".join(said) or UNKNOWN_CAUSE,
        shared_cause=shared,
        evidence=", ".join(evidence),
        points=change.points,
        is_drift=change.is_drift,
        state=state,
    )
