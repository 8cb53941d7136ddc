"""What `peakflow run` shows: a progress bar, then the result."""

import re
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from itertools import groupby

from rich.console import Console
from rich.progress import BarColumn, MofNCompleteColumn, Progress, TextColumn

from peakflow.cli.waiting import Notices
from peakflow.display.labels import describe_point, printable
from peakflow.display.numbers import format_value
from peakflow.display.tables import Format, wrap
from peakflow.display.terminal import notify, print_lines, print_rows
from peakflow.lake.publish import Publication
from peakflow.lake.schema import Row, Status
from peakflow.measure import progress

_PLAN_COLUMNS = ("machine", "device", "device_id", "backend", "platform", "benchmark", "params", "unit", "timer")
_RESULT_COLUMNS = ("run_id", *_PLAN_COLUMNS, "value", "noise_pct", "hardware_limit", "status", "reason")


class Display(Notices):
    def __init__(self) -> None:
        self.rows: list[Row] = []
        self._publications: dict[str, Publication] = {}
        console = Console(stderr=True)
        # Redrawn between points only: a thread that animated it would run during timed regions.
        self._bar = Progress(
            BarColumn(20),
            MofNCompleteColumn(),
            TextColumn("{task.description}", markup=False),
            console=console,
            auto_refresh=False,
            transient=True,
            disable=not console.is_terminal,
        )
        self._task = self._bar.add_task("finding devices, starting Prefect", total=None)

    @contextmanager
    def showing(self) -> Iterator[None]:
        token = progress.listener.set(self)
        try:
            with self._bar:
                self._bar.console.show_cursor()  # a kill would leave it hidden
                yield
        finally:
            progress.listener.reset(token)

    def on_plan(self, rows: list[Row]) -> None:
        self.rows = rows
        self._bar.update(self._task, total=len(rows))
        self._show(0)

    def on_row(self) -> None:
        self._show(int(self._bar.tasks[0].completed) + 1)

    def on_published(self, publications: list[Publication]) -> None:
        self._publications |= {publication.run_id: publication for publication in publications}

    def print_outcome(self, format: Format) -> None:
        if self.rows:
            _print_results(self.rows, format)
        for publication in self._publications.values():
            notify(str(publication))

    def _show(self, done: int) -> None:
        following = [f"{row.get('backend')} {_label(row)}" for row in self.rows[done : done + 1] if "status" not in row]
        self._bar.update(self._task, completed=done, description="".join(following) or "publishing", refresh=True)


def print_plan(rows: list[Row], format: Format) -> None:
    if format != Format.TABLE:
        return print_rows(_PLAN_COLUMNS, ([row.get(name) for name in _PLAN_COLUMNS] for row in rows), format)
    for points in _by_device(rows):
        print_rows(("point", "unit", "timer"), ((_label(p), p.get("unit"), p.get("timer")) for p in points), format)
    return None


def _print_results(rows: list[Row], format: Format) -> None:
    rows = [{"status": Status.INTERRUPTED, "reason": "the run ended first"} | row for row in rows]
    rows = [row | {"reason": None} if row["status"] == Status.OK else row for row in rows]
    if format != Format.TABLE:
        return print_rows(_RESULT_COLUMNS, ([row.get(name) for name in _RESULT_COLUMNS] for row in rows), format)
    for points in _by_device(rows):
        if measured := [row for row in points if row["status"] == Status.OK]:
            has_limits = any(row.get("hardware_limit") for row in measured)
            columns = ["point", "value", "unit", "noise", *["of limit"] * has_limits]
            print_rows(columns, (_cells(row)[: len(columns)] for row in measured), format)
        causes: dict[str, list[Row]] = {}
        for row in points:
            if row["status"] != Status.OK:
                reason = re.sub(r" at 0x[0-9a-f]+>", ">", row["reason"])  # an object's address is no new cause
                causes.setdefault(f"{row['status']}: {reason}", []).append(row)
        for cause, affected in causes.items():
            names = dict.fromkeys(row["benchmark"] for row in affected)
            what = _label(affected[0]) if len(affected) == 1 else f"{len(affected)} points of {', '.join(names)}"
            lines = [what, *(f"  {printable(line)}" for line in cause.splitlines())]
            print_lines(part for line in lines for part in wrap(line, shutil.get_terminal_size().columns, "    "))
    return None


def _by_device(rows: list[Row]) -> Iterator[list[Row]]:
    """Each device's rows, after printing its heading."""
    for _, group in groupby(rows, lambda row: (row["device_id"], row.get("backend"), row.get("platform"))):
        points = list(group)
        first = points[0]
        where = f" ({first['pci_address']})" if first["pci_address"] else ""
        through = f", {first['backend']} {first['driver']}" if first.get("backend") else ""
        print_lines(["", printable(f"{first['machine']}: {first['device']}{where}{through}")])
        yield points


def _label(row: Row) -> str:
    return describe_point(row["benchmark"], row["params"])


def _cells(row: Row) -> tuple[object, ...]:
    share = f"{row['value'] / row['hardware_limit']:.0%}" if row.get("hardware_limit") else ""
    return _label(row), format_value(row["value"]), row["unit"], f"{row['noise_pct']:.1f}%", share
