"""Nightly rows, and ways to check them."""

from typer.testing import CliRunner

from peakflow import checking
from peakflow.checking.notes import NOTIFIED, FindingNotes, note_findings, unsent_alerts
from peakflow.cli import app
from peakflow.lake.connection import open_snapshot
from tests.support.lake_rows import row

HEALTHY = {"driver": "580", "clock_mhz": 1980.0, "pcie_width": 16, "throttle_reasons": []}


def nights(machine, first=19, last=0, value=100.0, **fields):
    return [row(value, machine=machine, days_ago=day, **HEALTHY | fields) for day in range(first, last - 1, -1)]


def history(machine, values, last=0, **fields):
    """One row a night, of which the last was `last` nights ago."""
    return [one for day, value in enumerate(values[::-1], last) for one in nights(machine, day, day, value, **fields)]


def stepped(machine, value, both=None, **after):
    """Changed five nights ago."""
    both = both or {}
    return nights(machine, last=6, **both) + nights(machine, 5, value=value, **both | after)


def groups_of(lake):
    with open_snapshot(lake, checking.VIEWS) as connection:
        return checking.group(checking.find(connection))


def trouble(lake):
    """The sentences of the open findings, by machine."""
    found = {}
    for one in (finding for group in groups_of(lake) if group.is_trouble for finding in group.findings):
        found[one.machine] = "; ".join(filter(None, [found.get(one.machine), f"{one.kind}: {one.claim}"]))
    return found


def alerts(lake):
    """What a fleet run would send now."""
    with open_snapshot(lake, ["notes"]) as connection:
        new = unsent_alerts(groups_of(lake), FindingNotes(connection, NOTIFIED))
    note_findings(lake, NOTIFIED, [finding for group in new for finding in group.findings])
    return [group.worst.summary for group in new]


def run(lake, *arguments):
    result = CliRunner().invoke(app, [*map(str, arguments), "--lake", lake.url])
    if result.exception and not isinstance(result.exception, SystemExit):
        raise result.exception
    return result
