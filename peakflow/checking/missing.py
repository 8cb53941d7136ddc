"""Finds the devices that reported regularly and have stopped."""

from collections import defaultdict
from collections.abc import Iterator
from datetime import datetime, timedelta

from peakflow.checking.findings import Finding, Kind, State
from peakflow.checking.history import History, moment
from peakflow.checking.statistics.cadence import overdue_period
from peakflow.display.labels import counted
from peakflow.display.naming import grouped
from peakflow.lake.schema import Row

_OWN_SOURCE = "peakflow"
_LEAST_REPORTS, _LEAST_IMPORTED_REPORTS = 3, 7
_ONE_RUN = timedelta(hours=12)


def missing_findings(history: History, now: datetime) -> Iterator[Finding]:
    devices = history.query("devices").to_pylist()
    starts: dict[str, dict[str, list[int]]] = defaultdict(lambda: defaultdict(list))
    newest: dict[str, int] = {}
    for (device_id, source, _), days in history.days.items():
        starts[device_id][source] += [day.began for day in days]
        # A mistyped year must not make every other device late.
        ended = next((day.ended for day in reversed(days) if moment(day.ended) <= now), 0)
        newest[source] = max(newest.get(source, 0), ended)
    by_machine = grouped(devices, lambda device: device["machine"])
    lab_seen_at = max((device["seen_at"] for device in devices), default=now)
    for device in devices:
        for source, began in sorted(starts[device["device_id"]].items()):
            reports = _reports(began)
            # Imports have no schedule, so a device is late only compared with newer rows of the same tool.
            is_own = source == _OWN_SOURCE
            present, least = (now, _LEAST_REPORTS) if is_own else (moment(newest[source]), _LEAST_IMPORTED_REPORTS)
            period = overdue_period(reports, present, least)
            if period and not device["is_slot"] and present - device["seen_at"] > 1.5 * period:
                cause, shared = _cause(device, by_machine[device["machine"]], lab_seen_at, period)
                hours = round(period / timedelta(hours=1))
                yield Finding(
                    kind=Kind.MISSING,
                    **{name: device[name] for name in ("machine", "device", "device_id", "pci_address", "seen_at")},
                    since=device["seen_at"],
                    cause=cause,
                    shared_cause=shared,
                    evidence=f"{counted(len(reports), 'report')}, about one in {hours} hours, then none",
                    state=State.PAST if device["is_archived"] else State.OPEN,
                )
                break


def _reports(began: list[int]) -> list[datetime]:
    """One time for each night, though it has two back ends or passes midnight."""
    reports: list[datetime] = []
    for time in map(moment, sorted(began)):
        if not reports or time - reports[-1] > _ONE_RUN:
            reports.append(time)
    return reports


def _cause(device: Row, neighbours: list[Row], lab_seen_at: datetime, period: timedelta) -> tuple[str, str | None]:
    due = device["seen_at"] + period / 2
    later = [other for other in neighbours if other["seen_at"] > due]
    if device["pci_address"] and any(other["pci_address"] == device["pci_address"] for other in later):
        return "another card is in its slot", None
    if later:
        return "the machine still reports, but without this device", None
    if lab_seen_at > due:
        return "the machine has stopped reporting", None
    return ("no machine has reported since",) * 2
