"""Compares devices for `peakflow compare` and `peakflow.compare`. The rules are in sql/intermediate/comparison.sql."""

from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from datetime import date, time

from duckdb import DuckDBPyConnection

from peakflow.display.compare_table import CELL_COLUMNS, CompareTable
from peakflow.display.dates import parse_moment
from peakflow.display.labels import as_text, counted
from peakflow.display.naming import Per
from peakflow.display.tables import Rows
from peakflow.errors import UsageError, suggest
from peakflow.lake.connection import explaining, open_snapshot, run_query
from peakflow.lake.engine import fetch, stream
from peakflow.lake.location import Lake
from peakflow.lake.views import sql_text, used_by_queries

_DEVICE_COLUMNS = (
    "benchmark", "params", "machine", "device", "device_id", "pci_address", "backend", "platform", "source",
    "value", "unit", "ratio", "noise_pct", "width", "status", "reason", "failed_widths", "is_reference",
    "within_noise", "other_method", "is_old", "measured_at", "timer", "method", "driver", "machine_is_guess",
    "date_is_guess", "is_misdated",
)  # fmt: skip
_OF_DEVICES_ONLY = ("device_id", "pci_address", "width", "failed_widths")
_OF_GROUPS_ONLY = ("devices", "failed_devices", "least", "most")


@dataclass(frozen=True)
class Comparison:
    connection: DuckDBPyConnection
    columns: list[str]
    per: Per
    baseline: str | None
    is_empty: bool
    remarks: list[str]  # what was left out, or why there are no rows

    def rows(self) -> tuple[list[str], Rows]:
        return stream(self.connection, _query("rows", self.columns))

    def table(self) -> CompareTable:
        readings = {row["reading"]: row for row in fetch(self.connection, "from readings")}
        entries = {row["entry"]: row for row in run_query(self.connection, "compare/entries")}
        cells = fetch(self.connection, _query("rows", CELL_COLUMNS))
        return CompareTable(cells, readings, entries, self.baseline, self.per)


@contextmanager
def open_comparison(
    lake: Lake, only: str | Iterable[str] | None, by: str, as_of: str | date | None, baseline: str | None, retired: bool
) -> Iterator[Comparison]:
    if str(by).lower() not in list(Per):
        raise UsageError(f"--by {by!r} is not known: {suggest(str(by), (per.value for per in Per))}")
    per, baseline = Per(by.lower()), baseline and as_text(baseline)
    patterns = [as_text(pattern) for pattern in ([only] if isinstance(only, str) else only or [])]
    moment = None if as_of is None else str(parse_moment("--as-of", as_of, time.max))
    absent = _OF_GROUPS_ONLY if per is Per.DEVICE else _OF_DEVICES_ONLY
    columns = [name for name in (*_DEVICE_COLUMNS, *_OF_GROUPS_ONLY) if name not in absent]
    history = bool(moment) or per is Per.DRIVER
    with open_snapshot(lake, used_by_queries("compare"), history) as connection, explaining(lake):
        compared = _query("compared", [*columns, *(f"null as {name}" for name in absent)])
        connection.execute(compared, {"baseline": baseline, "per": per.value, "as_of": moment, "retired": retired})
        remarks = [] if retired else list(_left_out(connection, moment))
        try:
            _refuse_unmatched(connection, patterns, baseline)
        except UsageError as error:  # The name may be that of a retired machine.
            raise UsageError("; ".join([str(error), *remarks])) from None
        [readings] = run_query(connection, "compare/readings", only=patterns)
        advice = f"as of {moment}" if moment else "yet. `peakflow run` measures this machine"
        if not readings["Count"] and not remarks:
            remarks.append(f"the lake has no results {advice}")
        yield Comparison(connection, columns, per, baseline, not readings["Count"], remarks)


def _left_out(connection: DuckDBPyConnection, moment: str | None) -> Iterator[str]:
    # Counting reads the latest rows again, which a lake with no such note can spare.
    if fetch(connection, "select 1 from notes where kind = 'retire' limit 1"):
        [retired] = run_query(connection, "compare/retired", as_of=moment)
        if retired["devices"]:
            yield f"left out {counted(retired['devices'], 'retired device')}, which --retired includes"


def _query(name: str, columns: Sequence[str]) -> str:
    return sql_text(f"queries/compare/{name}").format(columns=", ".join(columns))


def _refuse_unmatched(connection: DuckDBPyConnection, only: list[str], baseline: str | None) -> None:
    def names(column: str, condition: str = "true", *parameters: str) -> list[str]:
        query = f"select distinct {column} from compared where {condition} order by 1"
        return [name for (name,) in connection.execute(query, parameters).fetchall() if name]

    def wider(column: str, *globs: str) -> str | None:
        fitting = (glob for glob in globs if names(column, f"is_called({column}, ?)", glob))
        return next((f"did you mean {glob!r}?" for glob in fitting), None)

    benchmarks = names("benchmark") if only else []
    for pattern in only:
        if benchmarks and not names("benchmark", "is_called(benchmark, ?)", pattern):
            hint = wider("benchmark", f"{pattern}.*", f"*{pattern}*") or suggest(pattern, benchmarks)
            raise UsageError(f"--only {pattern!r} matches nothing in the lake: {hint}")
    if baseline is not None and not names("benchmark", "in_baseline"):
        examples = [name for column in ("machine", "device", "backend", "driver") for name in names(column)[:3]]
        hint = f", such as {', '.join(map(repr, examples))}" if examples else " in the lake"
        # The table shortens the names of models, and people type what they see.
        if model := wider("device", f"*{baseline}*"):
            hint = f": {model}"
        raise UsageError(f"--baseline {baseline!r} matches no machine, device, back end, driver or tool{hint}")
