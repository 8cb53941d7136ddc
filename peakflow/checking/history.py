"""Reads what the check needs, in few passes over the lake and in bounded memory."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
from duckdb import DuckDBPyConnection
from numpy.typing import NDArray

from peakflow.checking.parts import Part, part_named
from peakflow.checking.statistics.noise import Floats, Indices
from peakflow.display.naming import grouped
from peakflow.lake.schema import DISCOVERY_BENCHMARK, Row
from peakflow.lake.views import sql_text

DAY = 86_400_000_000  # in microseconds

_SERIES_PER_PASS = 25_000
_VALUES_PER_BLOCK = 200_000
_EPOCH = datetime(1970, 1, 1, tzinfo=UTC)


class Day(NamedTuple):
    """What one tool and back end measured of a device on one day. Times are microseconds, as in a `Block`."""

    began: int
    ended: int
    machine: str
    driver: str | None
    has_job: bool  # of a lab that is measured through Slurm
    is_by_chance: bool  # Whether it was measured only because a scheduler or `health` found it free.


class Span(NamedTuple):
    position: int
    first: int
    last: int


@dataclass(frozen=True)
class Block:
    """Histories of one part and one length, each a row. They go through the methods, and in each through time."""

    part: Part
    positions: Indices
    times: NDArray[np.int64]
    methods: NDArray[np.uint16]
    scores: Floats


def moment(microseconds: int) -> datetime:
    return _EPOCH + timedelta(microseconds=int(microseconds))


class History:
    """A series is known by its position in the temporary table `checked`. It inherits the past of older methods."""

    def __init__(self, connection: DuckDBPyConnection, timeline: str) -> None:
        self._connection = connection
        self.timeline = timeline
        connection.execute(sql_text("queries/check/checked"))
        self._table = connection.sql("from checked order by position").to_arrow_table().combine_chunks()
        names = self._table["part"].combine_chunks().dictionary_encode()
        self.parts, self.part_numbers = list(map(part_named, names.dictionary.to_pylist())), names.indices.to_numpy()
        self._columns: dict[str, NDArray[Any]] = {}
        self.devices: list[Row] = self.query("devices").to_pylist()
        self.days: dict[tuple[str, str, str | None], list[Day]] = defaultdict(list)
        self.reports: dict[tuple[str, str], list[Day]] = defaultdict(list)  # with the days on which it was busy
        days = connection.execute(sql_text("queries/check/days"), {"timeline": timeline, "day": DAY})
        self.has_failures = False
        for device_id, source, backend, is_evidence, has_failure, *day in days.fetchall():
            self.has_failures |= has_failure
            self.reports[device_id, source].append(Day(*day))
            if is_evidence:
                self.days[device_id, source, backend].append(Day(*day))

    def query(self, name: str, **parameters: object) -> pa.Table:
        return self._connection.sql(sql_text(f"queries/check/{name}"), params=parameters).to_arrow_table()

    def __len__(self) -> int:
        return len(self._table)

    def column(self, name: str) -> NDArray[Any]:
        if name not in self._columns:
            self._columns[name] = self._table[name].to_numpy()
        return self._columns[name]

    def of_parts(self, name: str) -> Floats:
        """For each series, this figure of its part."""
        figures = [getattr(part.profile if hasattr(part.profile, name) else part, name) for part in self.parts]
        of_series: Floats = np.array(figures, float)[self.part_numbers]
        return of_series

    def rows(self, positions: Sequence[int]) -> list[Row]:
        return list(self._table.take(pa.array(positions, pa.int64())).to_pylist())

    def days_of(self, row: Row) -> list[Day]:
        return self.days.get((row["device_id"], row["source"], row["backend"]), [])

    def naming(self, row: Row) -> Row:
        """What a finding repeats of a row of `checked`."""
        names = ("machine", "device", "device_id", "pci_address", "serial", "backend", "benchmark", "part", "series")
        named = {name: row[name] for name in (*names, "unit", "is_misdated") if name in row}
        if row.get("benchmark") == DISCOVERY_BENCHMARK:
            named["part"] = None
        return named | {
            "params": dict(row.get("params") or {}),
            "place": self._places[row["machine"], row["device_id"]],
        }

    @cached_property
    def _places(self) -> dict[tuple[str, str], str]:
        return {(row["machine"], row["device_id"]): row["place"] for row in self.query("places").to_pylist()}

    def blocks(self, only: Sequence[int] | None = None) -> Iterator[Block]:
        """The histories of all series that have one, or of those at these positions."""
        benchmarks = self.column("benchmark")[slice(None) if only is None else list(only)]
        names, counts = np.unique(benchmarks.astype(str), return_counts=True)
        passes = counts.cumsum() // _SERIES_PER_PASS

        def read(turn: int) -> pa.Table:
            # Packs are sorted by benchmark, so a range of them is cheap to read.
            first, last = names[passes == turn][[0, -1]].tolist()
            return self.query("scores", timeline=self.timeline, first=first, last=last, only=only).combine_chunks()

        # DuckDB reads the next pass while the caller works on this one, so the caller must not query meanwhile.
        with ThreadPoolExecutor(1) as reader:
            ahead: list[Future[pa.Table]] = []
            for turn in np.unique(passes):
                ahead.append(reader.submit(read, turn))
                if len(ahead) > 1:
                    yield from self._blocks_of(ahead.pop(0).result())
            yield from self._blocks_of(ahead.pop().result()) if ahead else ()

    def _blocks_of(self, table: pa.Table) -> Iterator[Block]:
        if not len(table):
            return
        positions, offsets = table["position"].to_numpy(), table["times"].chunk(0).offsets.to_numpy()
        times, methods, scores = (table[name].chunk(0).values.to_numpy() for name in ("times", "methods", "scores"))
        keys = list(zip(self.part_numbers[positions].tolist(), np.diff(offsets).tolist(), strict=True))
        for (part, length), rows in grouped(range(len(keys)), keys.__getitem__).items():
            height = max(1, _VALUES_PER_BLOCK // length)
            for start in range(0, len(rows), height):
                some = rows[start : start + height]
                cells = offsets[some][:, None] + np.arange(length)
                cells = np.take_along_axis(cells, np.lexsort((times[cells], methods[cells])), axis=1)
                block = Block(self.parts[part], positions[some], times[cells], methods[cells], scores[cells])
                yield from _merge_equal_times(block)

    def contexts(self, wanted: Iterable[Span]) -> dict[Span, Row]:
        """For each stretch of a history, the values of each column that could explain it."""
        if not (spans := list(dict.fromkeys(wanted))):
            return {}
        positions, firsts, lasts = (np.array(column) for column in zip(*spans, strict=True))
        table = pa.table({"span": np.arange(len(spans)), "head": positions, "first": firsts, "last": lasts})
        self._connection.register("spans", table)
        try:
            found = self.query("context", benchmarks=sorted(set(self.column("benchmark")[positions])))
        finally:
            self._connection.unregister("spans")
        known = {spans[row.pop("span")]: row for row in found.to_pylist()}
        return {span: known.get(span) or {name: [None] for name in found.column_names[1:]} for span in spans}


def _merge_equal_times(block: Block) -> Iterator[Block]:
    """Values of one time, as in a table with bare dates, have no order. So they count once, with their median."""
    is_new = (np.diff(block.times, prepend=-1) != 0) | (np.diff(block.methods, prepend=block.methods[:, :1]) != 0)
    is_new[:, 0] = True
    is_plain = is_new.all(axis=1)
    if is_plain.any():
        columns = (block.positions, block.times, block.methods, block.scores)
        yield Block(block.part, *(column[is_plain] for column in columns))
    for row in np.flatnonzero(~is_plain):
        firsts = np.flatnonzero(is_new[row])
        counts = np.diff(firsts, append=is_new.shape[1])
        scores = block.scores[row, np.lexsort((block.scores[row], is_new[row].cumsum()))]
        medians = (scores[firsts + counts // 2] + scores[firsts + (counts - 1) // 2]) / 2
        times, methods = block.times[row, firsts], block.methods[row, firsts]
        yield Block(block.part, block.positions[[row]], times[None], methods[None], medians[None])
