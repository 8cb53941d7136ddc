"""What `peakflow run` shows: a progress bar, then the result."""

import re
import shutil
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from itertools import groupby

from rich.console import Console
from rich.progress import BarColumn, MofNCompleteColumn, Progress, TextColumn

from peakflow.display.labels import describe_point, printable
from peakflow.display.naming import grouped
from peakflow.display.numbers import format_value
from peakflow.display.tables import Format, wrap
from peakflow.display.terminal import notify, print_lines, print_rows
from peakflow.lake.schema import Row, Status
from peakflow.measure.run import PLAN_COLUMNS, RESULT_COLUMNS, Run

_REDRAW_SECONDS = 0.1


@contextmanager
def showing_progress(format: Format) -> Iterator[Callable[[Run], None]]:
    """Yields a run's `on_progress`. Once the run has begun, its result is printed however the block ends."""
    console = Console(stderr=True)
    card_column, point_column = TextColumn("{task.fields[card]}"), TextColumn("{task.description}", markup=False)
    columns = card_column, BarColumn(20), MofNCompleteColumn(), point_column
    # Redrawn between points only: a thread that animated it would run during timed regions.
    bar = Progress(*columns, console=console, auto_refresh=False, transient=True, disable=not console.is_terminal)
    lines = [bar.add_task("finding devices, starting Prefect", total=None, card="")]
    begun: Run | None = None
    drawn_at = 0.0

    def show(run: Run) -> None:
        nonlocal begun, drawn_at
        begun = run
        if bar.disable or time.monotonic() - drawn_at < _REDRAW_SECONDS:
            return
        lines.extend(bar.add_task("", card="") for _ in run.cards[len(lines) :])
        for line, card in zip(lines, run.cards, strict=False):
            rows, left = run.rows_of(card), run.rows_to_come(card)
            text = f"{left[0]['backend']} {_label(left[0])}" if left else "done"
            bar.update(
                line, total=len(rows), completed=len(rows) - len(left), description=text, card=f"device {card.index}"
            )
        bar.refresh()
        drawn_at = time.monotonic()

    try:
        with bar:
            console.show_cursor()  # a kill would leave it hidden
            yield show
    finally:
        if begun:
            if begun.rows:
                _print_results(begun.results(), format)
            for publication in {one.run_id: one for one in begun.publications}.values():
                notify(str(publication))


def print_plan(rows: list[Row], format: Format) -> None:
    for points in _tables(rows, PLAN_COLUMNS, format):
        print_rows(("point", "unit", "timer"), ((_label(p), p.get("unit"), p.get("timer")) for p in points), format)


def _print_results(rows: list[Row], format: Format) -> None:
    for points in _tables(rows, RESULT_COLUMNS, format):
        if measured := [row for row in points if row["status"] == Status.OK]:
            has_limits = any(row.get("hardware_limit") for row in measured)
            columns = ["point", "value", "unit", "noise", *["of limit"] * has_limits]
            print_rows(columns, (_cells(row)[: len(columns)] for row in measured), format)
        for cause, affected in grouped((row for row in points if row["status"] != Status.OK), _cause).items():
            names = dict.fromkeys(row["benchmark"] for row in affected)
            what = _label(affected[0]) if len(affected) == 1 else f"{len(affected)} points of {', '.join(names)}"
            lines = [what, *(f"  {printable(line)}" for line in cause.splitlines())]
            print_lines(part for line in lines for part in wrap(line, shutil.get_terminal_size().columns, "    "))


def _cause(row: Row) -> str:
    return f"{row['status']}: {re.sub(r' at 0x[0-9a-f]+>', '>', row['reason'])}"  # an object's address is no new cause


def _tables(rows: list[Row], columns: tuple[str, ...], format: Format) -> Iterator[list[Row]]:
    """Each device's rows, after printing its heading. Any format but a table is printed here, as one list."""
    if format != Format.TABLE:
        print_rows(columns, ([row.get(name) for name in columns] for row in rows), format)
        return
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
