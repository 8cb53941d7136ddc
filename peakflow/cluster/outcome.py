"""The result of a fleet run: its state, and a table of its machines side by side."""

from dataclasses import dataclass, field, replace
from typing import Literal

import duckdb

from peakflow.display.numbers import format_value
from peakflow.errors import PeakflowError, first_line
from peakflow.lake.connection import open_views, run_query
from peakflow.lake.location import Lake
from peakflow.lake.schema import Row

_READING = ("benchmark", "params", "backend", "unit")
_WITH_VALUES = "select distinct run_id from results where status = 'ok' and run_id in (select unnest(?::varchar[]))"


@dataclass(frozen=True)
class NodeOutcome:
    node: str
    state: str
    run_id: str | None = None
    problem: str | None = None  # None if the node's run was completed


@dataclass(frozen=True)
class FleetOutcome:
    nodes: list[NodeOutcome]
    table: list[Row] = field(default_factory=list)
    measured: frozenset[str] = frozenset()  # the nodes whose run has a value in the lake
    lake_error: str | None = None

    def result_of(self, node: NodeOutcome) -> Literal["complete", "partial", "none"]:
        return "complete" if not node.problem else "partial" if node.node in self.measured else "none"

    @property
    def state(self) -> Literal["Completed", "Partial", "Failed"]:
        results = {self.result_of(node) for node in self.nodes}
        if results <= {"none"}:
            return "Failed"
        return "Completed" if results == {"complete"} and not self.lake_error else "Partial"

    def summary(self) -> list[str]:
        """A line of counts, then a line for each cause with the nodes that share it."""
        causes: dict[str, list[str]] = {}
        for node in self.nodes:
            if node.problem:
                result = "no result" if self.result_of(node) == "none" else "a partial result"
                causes.setdefault(f"gave {result}: {node.problem}", []).append(node.node)
        return [
            f"{sum(not node.problem for node in self.nodes)} of {len(self.nodes)} nodes are complete",
            *(f"{', '.join(nodes)} {' '.join(cause.split())}" for cause, nodes in causes.items()),
            *([f"there is no table: {self.lake_error}"] if self.lake_error else []),
        ]


def assess(lake: Lake, nodes: list[NodeOutcome]) -> FleetOutcome:
    """Set the values of these runs side by side. A node without one gets no column, whatever its history."""
    try:
        with open_views(lake) as connection:
            cells = run_query(connection, "fleet/cells", runs=[node.run_id for node in nodes if node.run_id])
            measured = {cell["machine"] for cell in cells if cell["least"] is not None}
            # `best` lacks a run that a newer one has replaced meanwhile. Only then is the history read.
            if unseen := {node.run_id: node.node for node in nodes if node.run_id and node.node not in measured}:
                measured |= {unseen[run_id] for (run_id,) in connection.execute(_WITH_VALUES, [[*unseen]]).fetchall()}
    except (PeakflowError, duckdb.Error) as error:
        return FleetOutcome(nodes, lake_error=first_line(error))
    lost = f"it published, but not to the {lake.url} that the head node sees: is that shared?"
    nodes = [node if node.problem or node.node in measured else replace(node, problem=lost) for node in nodes]
    return FleetOutcome(nodes, _table(cells), frozenset(measured))


def _table(cells: list[Row]) -> list[Row]:
    rows: dict[tuple[str, ...], Row] = {}
    columns = set()
    for cell in cells:
        reading = {name: cell[name] for name in _READING}
        values = dict.fromkeys(format_value(cell[end]) for end in ("least", "most") if cell[end] is not None)
        columns.add(column := f"{cell['machine']}: {cell['device']}")
        row = rows.setdefault((*reading.values(), cell["timer"]), reading)
        row[column] = ", ".join(filter(None, [" to ".join(values), *(cell["statuses"] or [])]))
    blank = dict.fromkeys([*_READING, *sorted(columns)], "")
    return [blank | row for row in rows.values()]
