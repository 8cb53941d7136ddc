"""Tells the collective from the table of a run of nccl-tests, since all but recent versions do not print its name."""

from collections.abc import Collection, Sequence

from peakflow.importers.formats.nccl import Row, Run
from peakflow.importers.parsing import Unreadable


def collective_of(run: Run, columns: Sequence[str], mentioned: Collection[str]) -> str | None:
    """`mentioned` are the programs that the lines above the run name. None for a run that gave no results."""
    rows = [row for row in run.rows if row.size and row.timings]
    if not rows or run.group_size < 2:
        return next(iter(mentioned)) if len(mentioned) == 1 else None
    possible = _possible(max(rows, key=lambda row: row.size), run.group_size, columns)
    if len(found := [name for name in possible if name in mentioned] or possible) > 1:
        cause = f"this run could be {' or '.join(found)}: put its program's name, as in {found[0]}_perf, above it"
        raise Unreadable(cause, run.line)
    return found[0]


def _possible(row: Row, ranks: int, columns: Sequence[str]) -> list[str]:
    first, last = row.timings[0], row.timings[-1]
    has_equal_rates = first.algorithm_rate == first.bus_rate
    is_too_slow_to_tell = first.algorithm_rate.startswith("0.")
    # Since 2.13 all collectives have the same columns. Before, each had only those that it needs.
    has_own_columns = "root" not in columns

    def by_checks(usual: str, out_of_place_only: str) -> list[str]:
        if first.fault is None:
            return [usual, out_of_place_only]
        return [out_of_place_only if last.fault is None else usual]

    if row.root:
        return ["reduce"] if row.op else ["gather", "scatter"] if row.is_split else ["broadcast"]
    if not row.is_split:
        if not row.op:
            return ["sendrecv"]
        if has_own_columns or not has_equal_rates:
            return ["all_reduce"]
        return by_checks("all_reduce", "sendrecv") if ranks == 2 or is_too_slow_to_tell else ["sendrecv"]
    if row.op:
        return ["reduce_scatter"]
    # Version 1, which has `bytes`, gave equal rates for all_gather too.
    if has_equal_rates and not is_too_slow_to_tell and "bytes" not in columns:
        return ["hypercube"]
    if has_own_columns:
        return ["alltoall" if "redop" in columns else "all_gather"]
    return by_checks("all_gather", "alltoall")
