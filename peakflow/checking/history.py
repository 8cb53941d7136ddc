"""Reads what the detectors need, in few passes over the lake and in bounded memory."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
from duckdb import DuckDBPyConnection
from numpy.typing import NDArray

from peakflow.checking.statistics.noise import Floats, Indices, NoiseProfile, profile_of
from peakflow.lake.schema import Row
from peakflow.lake.views import sql_text

DAY = 86_400_000_000  # in microseconds

_SERIES_PER_PASS = 40_000
_VALUES_PER_BLOCK = 200_000
_EPOCH = datetime(1970, 1, 1, tzinfo=UTC)


class Day(NamedTuple):
    """What one tool and back end saw of a device on one day. Times are microseconds, as in a `Block`."""

    began: int
    ended: int
    machine: str
    driver: str | None


class Span(NamedTuple):
    position: int
    first: int
    last: int


@dataclass(frozen=True)
class Block:
    """Series of one noise profile and one length, each a row in the order of time."""

    profile: NoiseProfile
    positions: Indices
    times: NDArray[np.int64]
    scores: Floats


def moment(microseconds: int) -> datetime:
    return _EPOCH + timedelta(microseconds=int(microseconds))


class History:
    """A series is known by its position in the temporary table `checked`."""

    def __init__(self, connection: DuckDBPyConnection, now: datetime, timeline: str) -> None:
        self._connection = connection
        self.timeline = timeline
        connection.execute(sql_text("queries/check/checked"), {"now": now.timestamp()})
        self._table = connection.sql("from checked order by position").to_arrow_table().combine_chunks()
        self.was_read = np.zeros(len(self._table), bool)  # whether a series has come in a block
        self.began = np.zeros(len(self._table), np.int64)  # Each series' first value, once `blocks` has passed it.
        self.days: dict[tuple[str, str, str | None], list[Day]] = defaultdict(list)
        days = connection.execute(sql_text("queries/check/days"), {"timeline": timeline, "day": DAY})
        for device_id, source, backend, *day in days.fetchall():
            self.days[device_id, source, backend].append(Day(*day))

    def query(self, name: str, **parameters: object) -> pa.Table:
        return self._connection.sql(sql_text(f"queries/check/{name}"), params=parameters).to_arrow_table()

    def __len__(self) -> int:
        return len(self._table)

    def column(self, name: str) -> NDArray[Any]:
        values: NDArray[Any] = self._table[name].to_numpy()
        return values

    def rows(self, positions: Sequence[int]) -> list[Row]:
        return list(self._table.take(pa.array(positions, pa.int64())).to_pylist())

    def days_of(self, row: Row) -> list[Day]:
        return self.days.get((row["device_id"], row["source"], row["backend"]), [])

    def blocks(self) -> Iterator[Block]:
        benchmarks = self.column("benchmark")
        names, kinds, counts = np.unique(benchmarks.astype(str), return_inverse=True, return_counts=True)
        profiles = np.array([profile_of(name) for name in names])[kinds]
        passes = counts.cumsum() // _SERIES_PER_PASS
        for turn in np.unique(passes):
            # Packs are sorted by benchmark, so a range of them is cheap to read.
            first, last = names[passes == turn][[0, -1]].tolist()
            table = self.query("scores", timeline=self.timeline, first=first, last=last).combine_chunks()
            if not len(table):
                continue
            positions, times, scores = table["position"].to_numpy(), table["times"].chunk(0), table["scores"].chunk(0)
            self.was_read[positions] = True
            offsets = times.offsets.to_numpy()
            all_times, all_scores = times.values.to_numpy(), scores.values.to_numpy()
            alike = defaultdict(list)
            for row, key in enumerate(zip(profiles[positions], np.diff(offsets).tolist(), strict=True)):
                alike[key].append(row)
            for (profile, length), rows in alike.items():
                height = max(1, _VALUES_PER_BLOCK // length)
                for start in range(0, len(rows), height):
                    some = rows[start : start + height]
                    cells = offsets[some][:, None] + np.arange(length)
                    cells = np.take_along_axis(cells, np.lexsort((all_scores[cells], all_times[cells])), axis=1)
                    self.began[positions[some]] = all_times[cells[:, 0]]
                    yield from _merge_equal_times(Block(profile, positions[some], all_times[cells], all_scores[cells]))

    def contexts(self, spans: Sequence[Span]) -> list[Row]:
        """For each stretch of a series, the values of each column that could explain it."""
        if not spans:
            return []
        positions, firsts, lasts = (np.array(column) for column in zip(*spans, strict=True))
        series = self._table["series"].take(positions)
        table = pa.table({"span": np.arange(len(spans)), "series": series, "first": firsts, "last": lasts})
        benchmarks = sorted(set(self.column("benchmark")[positions]))
        self._connection.register("spans", table)
        try:
            found = self.query("context", benchmarks=benchmarks)
        finally:
            self._connection.unregister("spans")
        by_span = {row.pop("span"): row for row in found.to_pylist()}
        return [by_span.get(span) or {name: [None] for name in found.column_names[1:]} for span in range(len(spans))]


def _merge_equal_times(block: Block) -> Iterator[Block]:
    """Values of one time, as in a table with bare dates, have no order. So they count once, with their median."""
    is_tied = (np.diff(block.times) == 0).any(axis=1)
    if not is_tied.all():
        yield Block(block.profile, block.positions[~is_tied], block.times[~is_tied], block.scores[~is_tied])
    for row in np.flatnonzero(is_tied):
        times, firsts, counts = np.unique(block.times[row], return_index=True, return_counts=True)
        scores = block.scores[row]  # They ascend within a time.
        medians = (scores[firsts + counts // 2] + scores[firsts + (counts - 1) // 2]) / 2
        yield Block(block.profile, block.positions[[row]], times[None], medians[None])


def naming(row: Row) -> Row:
    """The part of a row of `checked` that a finding repeats."""
    names = ("machine", "device", "device_id", "pci_address", "backend", "benchmark", "series", "unit")
    return {name: row[name] for name in names} | {"params": dict(row["params"] or {})}
