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

from peakflow.checking.statistics.noise import Floats, Indices, Temper, temper_of
from peakflow.lake.schema import Row

DAY = 86_400_000_000  # in microseconds

_SERIES_A_PASS = 40_000
_POINTS_A_BLOCK = 200_000
_EPOCH = datetime(1970, 1, 1, tzinfo=UTC)

CONTEXT_COLUMNS = (
    "machine", "pci_address", "driver", "compiler_version", "blas_version", "source_version", "host_kernel", "ecc",
    "mig", "power_limit_w", "pcie_width", "pcie_generation", "clock_mhz", "memory_clock_mhz", "temperature_c",
    "power_w", "other_processes", "throttle_reasons",
)  # fmt: skip

_WATCH = """
    create or replace temp table checked as
    select
        row_number() over (order by benchmark, series) - 1 as position,
        machine, device, device_id, pci_address, backend, source, benchmark, params, series, unit, value, status,
        reason, measured_at, date_is_guess, is_replaced, point, peers,
        if(higher_is_better, 1, -1) as sign,
        -- The device goes on reporting, but no sweep has this series any more.
        coalesce(measured_at + interval 35 days < max(measured_at) filter (where date_is_guess is not true) over (
            partition by device_id, source
        ), false) or is_archived as is_dropped,
        is_archived
    from (
        -- An old log that someone brought in. A mistyped year must not age the rest, hence the clock.
        select *, coalesce(source <> 'peakflow' and measured_at + interval 180 days < max(measured_at) filter (
            where date_is_guess is not true and epoch(measured_at) <= $now
        ) over (), false) as is_archived
        from watched
    )
"""
_VALUES = """
    select position, list(epoch_us(timeline.measured_at)) as times, list(sign * ln(timeline.value)) as scores
    from timeline
    join checked using (series)
    where timeline.benchmark between ? and ? and timeline.value > 0 and isfinite(timeline.value)
        and timeline.unit = checked.unit
    group by position
"""
_DAYS = f"""
    select device_id, source, backend, epoch_us(min(measured_at)) as began, epoch_us(max(measured_at)),
        arg_max(machine, measured_at), arg_max_null(driver, measured_at)
    from timeline
    group by device_id, source, backend, epoch_us(measured_at) // {DAY}
    order by began, device_id, source, backend
"""
_CONTEXT = f"""
    select span, {", ".join(f"list({name}) as {name}" for name in CONTEXT_COLUMNS)}
    from results
    join spans on results.series = spans.series and epoch_us(measured_at) between first and last
    where status = 'ok' and list_contains(?, benchmark)
    group by span
"""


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
    """Series of one temper and one length, each a row in the order of time."""

    temper: Temper
    positions: Indices
    times: NDArray[np.int64]
    scores: Floats


def moment(microseconds: int) -> datetime:
    return _EPOCH + timedelta(microseconds=int(microseconds))


class History:
    """A series is known by its position in the temporary table `checked`."""

    def __init__(self, connection: DuckDBPyConnection, now: datetime) -> None:
        self.connection = connection
        connection.execute(_WATCH, {"now": now.timestamp()})
        self._table = connection.sql("from checked order by position").to_arrow_table().combine_chunks()
        self.was_read = np.zeros(len(self._table), bool)  # whether a series has come in a block
        self.began = np.zeros(len(self._table), np.int64)  # Each series' first value, once `blocks` has passed it.
        self.days: dict[tuple[str, str, str | None], list[Day]] = defaultdict(list)
        for device_id, source, backend, *day in connection.execute(_DAYS).fetchall():
            self.days[device_id, source, backend].append(Day(*day))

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
        tempers = np.array([temper_of(name) for name in names])[kinds]
        passes = counts.cumsum() // _SERIES_A_PASS
        for turn in np.unique(passes):
            # Packs are sorted by benchmark, so a range of them is cheap to read.
            bounds = names[passes == turn][[0, -1]].tolist()
            table = self.connection.sql(_VALUES, params=bounds).to_arrow_table().combine_chunks()
            if not len(table):
                continue
            positions, times, scores = table["position"].to_numpy(), table["times"].chunk(0), table["scores"].chunk(0)
            self.was_read[positions] = True
            offsets = times.offsets.to_numpy()
            all_times, all_scores = times.values.to_numpy(), scores.values.to_numpy()
            alike = defaultdict(list)
            for row, key in enumerate(zip(tempers[positions], np.diff(offsets).tolist(), strict=True)):
                alike[key].append(row)
            for (temper, length), rows in alike.items():
                height = max(1, _POINTS_A_BLOCK // length)
                for start in range(0, len(rows), height):
                    some = rows[start : start + height]
                    cells = offsets[some][:, None] + np.arange(length)
                    cells = np.take_along_axis(cells, np.lexsort((all_scores[cells], all_times[cells])), axis=1)
                    self.began[positions[some]] = all_times[cells[:, 0]]
                    yield from _untied(Block(temper, positions[some], all_times[cells], all_scores[cells]))

    def contexts(self, spans: Sequence[Span]) -> list[Row]:
        """For each stretch of a series, the values of each column that could explain it."""
        if not spans:
            return []
        positions, firsts, lasts = (np.array(column) for column in zip(*spans, strict=True))
        series = self._table["series"].take(positions)
        table = pa.table({"span": np.arange(len(spans)), "series": series, "first": firsts, "last": lasts})
        benchmarks = sorted(set(self.column("benchmark")[positions]))
        self.connection.register("spans", table)
        try:
            found = self.connection.sql(_CONTEXT, params=[benchmarks]).to_arrow_table().to_pylist()
        finally:
            self.connection.unregister("spans")
        by_span = {row.pop("span"): row for row in found}
        return [by_span.get(span) or {name: [None] for name in CONTEXT_COLUMNS} for span in range(len(spans))]


def _untied(block: Block) -> Iterator[Block]:
    """Values of one time, as in a table with bare dates, have no order. So they count once, with their median."""
    is_tied = (np.diff(block.times) == 0).any(axis=1)
    if not is_tied.all():
        yield Block(block.temper, block.positions[~is_tied], block.times[~is_tied], block.scores[~is_tied])
    for row in np.flatnonzero(is_tied):
        times, firsts, counts = np.unique(block.times[row], return_index=True, return_counts=True)
        scores = block.scores[row]  # They ascend within a time.
        medians = (scores[firsts + counts // 2] + scores[firsts + (counts - 1) // 2]) / 2
        yield Block(block.temper, block.positions[[row]], times[None], medians[None])


def naming(row: Row) -> Row:
    """The part of a row of `checked` that a finding repeats."""
    names = ("machine", "device", "device_id", "pci_address", "backend", "benchmark", "series", "unit")
    return {name: row[name] for name in names} | {"params": dict(row["params"] or {})}
