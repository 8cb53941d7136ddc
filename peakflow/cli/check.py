"""`peakflow check`."""

from __future__ import annotations

from collections.abc import Iterator
from datetime import time
from typing import TYPE_CHECKING, Annotated

import typer

from peakflow.cli.dates import parse_moment
from peakflow.cli.options import FormatOption, LakeOption
from peakflow.display.labels import counted, describe_point, printable
from peakflow.display.tables import Format
from peakflow.display.terminal import notify, print_lines, print_rows
from peakflow.errors import UsageError, suggest

if TYPE_CHECKING:
    from duckdb import DuckDBPyConnection

    from peakflow.checking import Finding, Group

_COLUMNS = (
    "kind", "machine", "device_id", "benchmark", "params", "since", "change_pct", "baseline", "value", "cause", "unit",
    "evidence", "state", "is_trouble", "is_drift", "why", "device", "pci_address", "backend", "series",
)  # fmt: skip
_MOST_CLOSED = 5

_COVERAGE = """
    select count(*), count(distinct device_id), count(*) filter (where status = 'ok' and equals >= $least),
        count(*) filter (where in_trouble(status) and not is_replaced and not is_dropped)
    from (select *, count(value) filter (where not is_replaced) over (partition by peers) as equals from checked)
    where $machine is null or machine = $machine
"""
_LONGEST = """
    select coalesce(max(runs), 0) from (
        select count(distinct measured_at) as runs
        from timeline semi join (from checked where $machine is null or machine = $machine) using (series)
        where value is not null
        group by series
    )
"""
_RETIRED_BUT_ALIVE = """
    select distinct subject from notes join latest on subject in ('machine ' || machine, 'device ' || device_id)
    where kind = ? and in_force and measured_at > noted_at and date_is_guess is not true order by subject
"""


def check(
    since: Annotated[
        str | None, typer.Option(metavar="DATE", help="Leave out changes that began before this day (UTC) or time.")
    ] = None,
    machine: Annotated[
        str | None, typer.Option(metavar="NAME", help="Only this machine, still set against the whole fleet.")
    ] = None,
    unfold: Annotated[bool, typer.Option("--all", help="List every line that is not trouble, too.")] = False,
    lake: LakeOption = None,
    format: FormatOption = Format.TABLE,
) -> None:
    """Find changes, outliers, failures and silent machines. Exits with 1 if there is trouble."""
    from peakflow import checking
    from peakflow.checking.grouping import narrowed
    from peakflow.lake.connection import explaining, open_snapshot
    from peakflow.lake.location import Lake

    start, place = None if since is None else parse_moment("--since", since, time.min), Lake.named(lake)

    def is_wanted(finding: Finding) -> bool:
        at = finding.since if finding.kind is checking.Kind.CHANGE else finding.seen_at
        is_recent = start is None or at >= start or finding.kind is checking.Kind.MISSING
        return is_recent and machine in (None, finding.machine)

    with open_snapshot(place, checking.VIEWS) as connection, explaining(place):
        if machine is not None:
            _refuse_unknown(connection, machine)
        lines = narrowed(checking.group(checking.find(connection)), is_wanted)
        remarks = list(_remarks(connection, machine))
    if format in (Format.JSON, Format.CSV):
        rows = ([*(getattr(one, name) for name in _COLUMNS), line.id] for line in lines for one in line.findings)
        print_rows([*_COLUMNS, "id"], rows, format)
    else:
        _print_for_people(lines, unfold, format)
    for remark in remarks:
        notify(remark)
    raise typer.Exit(any(line.is_trouble for line in lines))


def _print_for_people(lines: list[Group], unfold: bool, format: Format) -> None:
    from peakflow.checking.wording import details, headline

    trouble, closed = [line for line in lines if line.is_trouble], [line for line in lines if not line.is_trouble]
    shown = trouble + (closed if unfold else sorted(closed, key=lambda line: line.since, reverse=True)[:_MOST_CLOSED])
    texts = [(line.id, headline(line), details(line, _what(line))) for line in shown]
    if format is Format.MARKDOWN:
        print_rows(["id", "finding", "details"], [(id, head, "\n".join(rest)) for id, head, rest in texts], format)
        return
    output = [text for id, head, rest in texts for text in (f"{id}  {head}", *(f"{'':10}{one}" for one in rest), "")]
    if trouble:
        verdict = f"Trouble: {len(trouble):,}. `peakflow ack ID --why TEXT` accepts one."
    else:
        verdict = "No trouble found." + " The findings above are for the record." * bool(shown)
    if hidden := len(lines) - len(shown):
        verdict += f" --all lists {hidden:,} more that are not trouble."
    print_lines(map(printable, [*output, verdict]))


def _what(line: Group) -> str:
    worst = line.worst
    if not worst.benchmark:
        return line.what
    label = describe_point(worst.benchmark, worst.params) + (f" ({worst.backend})" if worst.backend else "")
    return label + line.what.removeprefix(worst.benchmark)


def _refuse_unknown(connection: DuckDBPyConnection, machine: str) -> None:
    known = [name for (name,) in connection.execute("select distinct machine from watched order by 1").fetchall()]
    if machine not in known:
        hint = suggest(machine, known) if known else "the lake has none"
        raise UsageError(f"--machine {machine!r} has no results, or is retired: {hint}")


def _remarks(connection: DuckDBPyConnection, machine: str | None) -> Iterator[str]:
    """What the verdict rests on, so that nobody takes an unchecked machine for a sound one."""
    from peakflow.checking.marks import RETIRE
    from peakflow.checking.statistics.changes import LEAST_POINTS
    from peakflow.checking.statistics.peers import LEAST_DEVICES

    ((series, devices, compared, failed),) = connection.execute(
        _COVERAGE, {"least": LEAST_DEVICES, "machine": machine}
    ).fetchall()
    if not series:
        yield "the lake has no results to check. `peakflow run` measures this machine"
    else:
        yield f"checked {series:,} series of {counted(devices, 'device')}, {compared:,} of them against peers"
    if series and not compared:
        ((longest,),) = connection.execute(_LONGEST, {"machine": machine}).fetchall()
        if longest < 2 * LEAST_POINTS:
            yield f"no slowdown could show yet: a change takes {2 * LEAST_POINTS} runs, and an outlier takes peers"
    if machine is not None and not compared:
        yield f"this is no acceptance test: that takes {LEAST_DEVICES} devices of one model, measured the same way"
    if machine is not None and failed:
        yield f"{counted(failed, 'point')} of this machine gave no value: `peakflow sql 'from failures'` says why"
    for (subject,) in connection.execute(_RETIRED_BUT_ALIVE, [RETIRE]).fetchall():
        yield f"the {subject} is retired and not checked, but still reports: `peakflow retire --undo` brings it back"
