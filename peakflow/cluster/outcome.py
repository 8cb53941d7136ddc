"""The result of a fleet run: its state, and a table of its machines side by side."""

from collections import defaultdict
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import Literal

import duckdb

from peakflow import __version__
from peakflow.display.numbers import format_value
from peakflow.errors import PeakflowError, first_line
from peakflow.lake.connection import open_views, run_query
from peakflow.lake.location import Lake
from peakflow.lake.schema import Row

_READING = ("benchmark", "params", "backend", "unit")
_MOST_NAMED = 5


@dataclass(frozen=True)
class NodeOutcome:
    node: str
    state: str
    run_ids: tuple[str, ...] = ()
    problem: str | None = None
    held_up: str | None = None  # In Slurm's words, why some of it is not measured. That is no failure.


@dataclass(frozen=True)
class FleetOutcome:
    nodes: list[NodeOutcome]
    table: list[Row] = field(default_factory=list)
    measured: frozenset[str] = frozenset()  # the nodes whose run has a value in the lake
    lake_error: str | None = None
    versions: dict[str, str] = field(default_factory=dict)  # of the nodes that have another peakflow than this one

    def result_of(self, node: NodeOutcome) -> str:
        if node.problem:
            return "partial" if node.node in self.measured else "none"
        return node.state.lower() if node.held_up else "complete"

    @property
    def state(self) -> Literal["Completed", "Queued", "Partial", "Failed"]:
        results = {self.result_of(node) for node in self.nodes}
        if results <= {"none", "unavailable"} and not self.measured:
            return "Failed"
        if results & {"none", "partial"} or self.lake_error:
            return "Partial"
        return "Queued" if "queued" in results else "Completed"

    def summary(self) -> list[str]:
        """A line of counts, then a line for each cause with the nodes that share it."""
        causes: dict[str, list[str]] = defaultdict(list)
        for node in self.nodes:
            if node.problem:
                result = "no result" if self.result_of(node) == "none" else "a partial result"
                causes[f" gave {result}: {node.problem}"].append(node.node)
            if node.held_up:
                causes[f": {node.held_up}"].append(node.node)
            if version := self.versions.get(node.node):
                causes[f" measured with peakflow {version}, and the server has {__version__}"].append(node.node)
        return [
            f"{sum(self.result_of(node) == 'complete' for node in self.nodes)} of {len(self.nodes)} nodes are complete",
            *(" ".join((", ".join(nodes) + cause).split()) for cause, nodes in causes.items()),
            *([f"there is no table: {self.lake_error}"] if self.lake_error else []),
        ]


def described(awaited: Mapping[str, str | None]) -> str:
    """Of the nodes that a run waits for, with the state of each."""
    if len(awaited) > _MOST_NAMED:
        return f"{len(awaited)} nodes"
    return ", ".join(f"{node} ({state})" for node, state in awaited.items())


def assess(lake: Lake, nodes: list[NodeOutcome]) -> FleetOutcome:
    """Set the values of these runs side by side. A node without one gets no column, whatever its history."""
    runs = {run_id: node.node for node in nodes for run_id in node.run_ids}
    try:
        with open_views(lake) as connection:
            cells = run_query(connection, "fleet/cells", runs=list(runs))
            found = run_query(connection, "fleet/runs", runs=list(runs)) if runs else []
    except (PeakflowError, duckdb.Error) as error:
        return FleetOutcome(nodes, lake_error=first_line(error))
    measured = {runs[run["run_id"]] for run in found if run["has_value"]}
    versions = {runs[run["run_id"]]: run["version"] for run in found if run["version"] not in (None, __version__)}
    lost = f"it published, but not to the {lake.url} that the head node sees: is that shared?"
    nodes = [one if one.problem or one.held_up or one.node in measured else replace(one, problem=lost) for one in nodes]
    return FleetOutcome(nodes, _table(cells), frozenset(measured), versions=versions)


def _table(cells: list[Row]) -> list[Row]:
    rows: dict[tuple[str, ...], Row] = {}
    columns = set()
    for cell in cells:
        reading = {name: cell[name] for name in _READING}
        values = dict.fromkeys(format_value(cell[end]) for end in ("least", "most") if cell[end] is not None)
        columns.add(column := f"{cell['machine']}: {cell['device']}")
        row = rows.setdefault((*reading.values(), cell["timer"]), reading)
        row[column] = ", ".join(filter(None, [" to ".join(values), *(cell["statuses"] or [])]))
    blank = dict.fromkeys(
        ["benchmark", "unit", *sorted(columns), "backend", "params"], ""
    )  # The UI shows the first few.
    return [blank | row for row in rows.values()]
