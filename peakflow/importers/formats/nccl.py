"""A run of nccl-tests under our names, for both its formats.

Its results belong to all of its GPUs together, so they are one device, on a machine that is named after all hosts.
"""

import re
from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field, replace
from itertools import groupby
from typing import NamedTuple

from peakflow.importers.parsing import Device, Result, Unreadable, is_number, measured, not_measured
from peakflow.lake.schema import Status

SOURCE = "nccl-tests"
PROGRAM = re.compile(r"\b([a-z_]{1,40}?)_perf(?![a-z])")

# Of a collective's bytes, the share that each rank sends, as a multiple of (ranks - 1) / ranks. Others send them all.
_SHARES = dict.fromkeys(("all_gather", "reduce_scatter", "alltoall", "gather", "scatter", "hypercube"), 1)
_SHARES["all_reduce"] = 2
_TYPE_BITS = {"char": 8, "half": 16, "int": 32, "float": 32, "double": 64}  # Other names have the number in them.
_LAST_DIGIT = 0.01  # GB/s


class Rank(NamedTuple):
    group: str
    host: str
    ordinal: str
    address: str  # as 0x07 or 0000:07:00
    model: str


class Timing(NamedTuple):
    """One half of a row of the table."""

    place: str
    microseconds: str  # empty where the tool gives the CPU's time
    algorithm_rate: str
    bus_rate: str
    fault: str | None  # empty if the output was right, and None if it was not checked


@dataclass
class Row:
    size: int
    count: int
    type: str
    op: str | None
    root: str | None
    line: int | None = None
    timings: list[Timing] = field(default_factory=list)

    def __post_init__(self) -> None:
        self.op = None if self.op in ("", "none") else self.op
        self.root = None if self.root in ("", "-1") else self.root

    @property
    def is_split(self) -> bool:
        """Whether `count` is each rank's share of the elements, and not all of them."""
        digits = re.search(r"[0-9]{1,3}", self.type)
        return 8 * self.size > self.count * (int(digits[0]) if digits else _TYPE_BITS.get(self.type, 64))


@dataclass
class Run:
    line: int | None = None
    program: str | None = None
    ranks: list[Rank] = field(default_factory=list)
    rows: list[Row] = field(default_factory=list)
    options: dict[str, str] = field(default_factory=dict)  # graph and aggregated
    library: str | None = None
    is_amd: bool = False
    failed_check: bool = False  # by its summary
    error: str = ""

    @property
    def group_size(self) -> int:
        return sum(rank.group == self.ranks[0].group for rank in self.ranks)

    def results(self) -> Iterator[Result]:
        if not self.ranks:
            raise Unreadable("this run of nccl-tests does not list its ranks", self.line)
        axes = {"nodes": str(len({rank.host for rank in self.ranks})), "ranks": str(self.group_size)}
        if (groups := len({rank.group for rank in self.ranks})) > 1:
            axes["groups"] = str(groups)
        axes |= {name: value for name, value in self.options.items() if value != {"graph": "0"}.get(name, "1")}
        blank = Result(
            self._device(), f"nccl.{self.program or 'unstated'}", axes, "GB/s", is_joint=axes["nodes"] != "1"
        )
        is_located = any(timing.fault for row in self.rows for timing in row.timings)
        unlocated = "the run's summary says FAILED" if self.failed_check and not is_located else ""
        for row in self.rows:
            stated = {"size": str(row.size), "type": row.type, "op": row.op, "root": row.root}
            point = axes | {name: value for name, value in stated.items() if value}
            # A size below one element for each rank is rounded to nothing, which has no bandwidth.
            for timing in row.timings if row.size else ():
                result = self._result(replace(blank, axes=point | {"place": timing.place}), row, timing)
                fault = timing.fault or unlocated
                yield replace(result, status=Status.WRONG, reason=fault) if fault else result
            if self.error and row is self.rows[-1] and len(row.timings) < 2:
                blank = replace(blank, axes=point | {"place": "in" if row.timings else "out"})
        if self.error:
            yield not_measured(blank, Status.FAILED, self.error)

    def _result(self, blank: Result, row: Row, timing: Timing) -> Result:
        if (ranks := self.group_size) == 1:
            return not_measured(blank, Status.UNSUPPORTED, "one rank sends nothing to another")
        printed = measured(blank, timing.bus_rate, row.line)
        if printed.number is None or not 0 <= printed.number < 1:
            return printed
        # Two decimals say little or nothing of a small message, but its time has four digits.
        if is_number(timing.microseconds) and (time := measured(blank, timing.microseconds).number):
            share = _SHARES[self.program] * (ranks - 1) / ranks if self.program in _SHARES else 1
            if abs((rate := share * row.size / time / 1e3) - printed.number) <= _LAST_DIGIT:
                return measured(blank, f"{rate:.4g}")
        if printed.number == 0:
            return not_measured(blank, Status.UNSUPPORTED, "the rate is too low for the two decimals that are printed")
        return printed

    def _device(self) -> Device:
        models = sorted(Counter(rank.model for rank in self.ranks).items())
        hosts = {rank.host for rank in self.ranks}
        buses = {re.sub(r"^0x|^\w+:(?=\w+:)|:\w+(\.\w+)?$", "", rank.address) for rank in self.ranks}
        return Device(
            " + ".join(f"{count} x {model}" for model, count in models),
            *(("hip", "HIP") if self.is_amd else ("cuda", "CUDA")),
            # It tells two sets of a node's GPUs apart. Some virtual machines give all GPUs one bus.
            ordinal="+".join(sorted(buses if len(buses) > 1 else {rank.ordinal for rank in self.ranks})),
            driver=self.library,
            machine=None if hosts == {"localhost"} else _name_hosts(hosts),
        )


def library_name(version: str) -> str:
    """From 2.18.3, or from the code 21803."""
    code = re.fullmatch(r"([0-9])([0-9]{1,2})([0-9]{2})", version)
    return f"NCCL {'.'.join(str(int(part)) for part in code.groups()) if code else version}"


def _name_hosts(hosts: Iterable[str]) -> str:
    """Such as gpu01..gpu16+gpu20. Slurm's brackets would be taken for a glob by the options that name a machine."""

    def parts(host: str) -> tuple[str, str, int]:
        """What precedes and follows the last number of its name, and that number."""
        found = re.fullmatch(r"([^.]*?)([0-9]{1,9})([^0-9.]*(?:\..*)?)", host)
        return (found[1], found[3], int(found[2])) if found else (host, "", -1)

    ordered = enumerate(sorted((*parts(host), host) for host in hosts))
    ranges = groupby(ordered, lambda item: (*item[1][:2], item[1][2] - item[0]))
    names = ([host for _, (*_, host) in members] for _, members in ranges)
    return "+".join(f"{one[0]}..{one[-1]}" if len(one) > 2 else "+".join(one) for one in names)
