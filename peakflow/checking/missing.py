"""Finds the devices that reported regularly and have stopped."""

import shlex
from collections.abc import Iterator
from datetime import datetime, timedelta

from peakflow.checking.causes import Cause
from peakflow.checking.findings import Finding, Kind, State
from peakflow.checking.history import History, moment
from peakflow.checking.statistics.cadence import Cadence
from peakflow.display.naming import grouped
from peakflow.lake.schema import Row

_OWN_SOURCE = "peakflow"
_LEAST_REPORTS, _LEAST_IMPORTED_REPORTS = 3, 7
_ONE_RUN = timedelta(hours=12)


def missing_findings(history: History, now: datetime) -> Iterator[Finding]:
    devices = {row["device_id"]: row for row in history.devices if row["seen_at"]}
    cadences, newest = {}, dict[str, datetime]()
    runs = (day for days in history.reports.values() for day in days if day.has_job or not day.is_by_chance)
    uses_slurm = {day.machine: day.has_job for day in sorted(runs, key=lambda day: day.ended)}  # as of its last run
    for (device_id, source), days in sorted(history.reports.items()):
        newest[source] = max(newest.get(source, moment(0)), min(now, moment(days[-1].ended)))
        # A scheduler's jobs get the cards that are free, so there a card's silence means only that it is in use.
        is_scheduled = uses_slurm.get(days[-1].machine)
        reports = _reports([day.began for day in days if not (day.is_by_chance or is_scheduled)])
        if device_id in devices and len(reports) >= (
            _LEAST_REPORTS if source == _OWN_SOURCE else _LEAST_IMPORTED_REPORTS
        ):
            cadences[device_id, source] = Cadence.of(reports)
    lab_on_time = sum(one.on_time for one in cadences.values()) / max(1, sum(one.gaps for one in cadences.values()))
    by_machine = grouped(devices.values(), lambda device: device["machine"])
    lab_seen_at = max((device["seen_at"] for device in devices.values()), default=now)
    late = {}
    for (device_id, source), cadence in cadences.items():
        # Imports have no schedule, so a device is late only compared with newer rows of the same tool.
        silence = (now if source == _OWN_SOURCE else newest[source]) - devices[device_id]["seen_at"]
        if not devices[device_id]["is_slot"] and cadence.is_overdue(silence, lab_on_time):
            late[device_id] = cadence.period
    for device_id, period in late.items():
        device = devices[device_id]
        cause, shared = _cause(device, by_machine[device["machine"]], lab_seen_at, period)
        yield Finding(
            kind=Kind.MISSING,
            **history.naming(device),
            claim="it has stopped reporting",
            since=device["seen_at"],
            seen_at=device["seen_at"],
            cause=cause.text,
            action=cause.action,
            shared_cause=shared,
            evidence=f"about one report in {round(period / timedelta(hours=1))} hours, then none",
            state=State.PAST if device["is_archived"] else State.OPEN,
        )


def _reports(began: list[int]) -> list[datetime]:
    """One time for each night, though it has two back ends or passes midnight."""
    reports: list[datetime] = []
    for time in map(moment, sorted(began)):
        if not reports or time - reports[-1] > _ONE_RUN:
            reports.append(time)
    return reports


def _cause(device: Row, neighbours: list[Row], lab_seen_at: datetime, period: timedelta) -> tuple[Cause, str | None]:
    if device["has_misdated"]:
        return Cause("it has runs whose dates cannot be right", "set the machine's clock"), None
    due = device["seen_at"] + period / 2
    later = [other for other in neighbours if other["seen_at"] > due]
    if device["pci_address"] and any(other["pci_address"] == device["pci_address"] for other in later):
        # The finding's place may be just the machine's name, and retiring that would hide the new card too.
        retire = shlex.join(["peakflow", "retire", device["device_id"]])
        return Cause("another card is in its slot", f"if it was replaced, run `{retire}`"), None
    if later:
        return Cause("the machine still reports, but without this device", "see whether `lspci` lists it"), None
    if lab_seen_at > due:
        return Cause(
            "the machine has stopped reporting", "see whether it is up, and `peakflow retire` it if it is gone"
        ), None
    cause = Cause("no machine has reported since", "check the schedule, the server and the lake")
    return cause, cause.text
