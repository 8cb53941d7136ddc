"""Turns the changes of each series into findings, with what came with them."""

from math import exp, expm1

from peakflow.checking import causes
from peakflow.checking.events import Event
from peakflow.checking.findings import UNKNOWN_CAUSE, Finding, Kind, State, measures
from peakflow.checking.history import History, moment, naming
from peakflow.checking.peer_evidence import PeerEvidence
from peakflow.checking.statistics.changes import LEAST_RUNS
from peakflow.display.labels import counted
from peakflow.lake.schema import Row


def change_findings(history: History, events: list[Event]) -> list[Finding]:
    rows = history.rows([event.position for event in events])
    contexts = history.contexts([span for event in events for span in (event.before, event.after)])
    peers = PeerEvidence(history, events, rows)
    return [_finding(history, peers, *parts) for parts in zip(events, rows, contexts[::2], contexts[1::2], strict=True)]


def _finding(history: History, peers: PeerEvidence, event: Event, row: Row, before: Row, after: Row) -> Finding:
    change, days = event.change, history.days_of(row)
    step = change.after - change.before
    reasons, shared = [], None
    if not change.is_drift:  # Whatever was upgraded at one moment of a drift did not cause it.
        for upgrade in causes.version_changes(before, after):
            remark, blamed = peers.on_driver(event, row, upgrade) if upgrade.column == "driver" else ("", True)
            reasons.append(f"{upgrade}{remark}")
            shared = shared or (str(upgrade) if blamed else None)
        reasons += filter(None, [causes.move(before, after)])
    physical = list(causes.hardware(before, after, row["benchmark"], step))
    reasons += physical
    if not shared and not physical and not change.is_drift and (others := peers.changed_that_day(event, row)):
        shared = f"{moment(event.at):%Y-%m-%d}"
        reasons = reasons or [f"{UNKNOWN_CAUSE}, but {counted(others, 'other machine')} changed that day too"]
    state = event.state
    if state in (State.OPEN, State.UNCONFIRMED) and (row["is_replaced"] or row["is_dropped"]):
        state = State.PAST
    if state is State.OPEN and len(then := list(set(after["machine"]))) == 1 and then[0] not in (None, row["machine"]):
        elsewhere = [day for day in days if day.machine == row["machine"] and event.at < day.began <= event.last_at]
        if len(elsewhere) >= LEAST_RUNS:
            reasons.append(f"the fault followed the card from {then[0]} to {row['machine']}")
    evidence = [
        f"{'a drift over' if change.is_drift else 'a step that held for'} {counted(change.runs, 'run')}",
        f"noise {100 * change.noise:.1f}%",
    ]
    last_old, first_new = moment(event.before.last).date(), moment(event.after.first).date()
    if not change.is_drift and change.earliest < change.latest and last_old < first_new:
        evidence.append(f"it began after {last_old}, by {first_new}")
    if event.present != change.after:
        net = row["sign"] * expm1(row["sign"] * (event.present - change.before))
        evidence.append(f"after later changes it stands at {net:+.1%}")
    if not reasons:
        evidence += filter(None, [causes.telemetry(before, after)])
    return Finding(
        kind=Kind.CHANGE,
        **naming(row),
        **measures(exp(row["sign"] * change.before), exp(row["sign"] * change.after), row["sign"]),
        since=moment(event.at),
        seen_at=moment(event.last_at),
        cause="; ".join(reasons) or UNKNOWN_CAUSE,
        shared_cause=shared,
        evidence=", ".join(evidence),
        runs=change.runs,
        is_drift=change.is_drift,
        state=state,
    )
