"""Says what differs between two sets of rows, where that could explain a difference in speed.

A context maps each column to its values in one of the sets.
"""

from bisect import bisect_left, bisect_right
from collections.abc import Iterator
from dataclasses import dataclass
from math import log
from statistics import median
from typing import Any

from peakflow.lake.schema import Row

_SOFTWARE = {
    "driver": "the driver",
    "compiler_version": "the compiler",
    "blas_version": "the BLAS library",
    "host_kernel": "the host's kernel",
    "source_version": "the measuring tool",
}
_SETTINGS = {"ecc": "ECC", "mig": "MIG"}
_HOT_DEGREES = 8
_FAMILIES = {"compute", "matrix", "memory", "transfer", "launch", "vector_add", "gemm"}


@dataclass(frozen=True)
class VersionChange:
    """A change of software."""

    column: str
    old: str
    new: str

    def __str__(self) -> str:
        return f"{_SOFTWARE[self.column]} changed from {self.old} to {self.new}"

    def against_peers(self) -> str:
        return f"{_SOFTWARE[self.column]} is {self.new}, against {self.old} on its peers"


def version_changes(before: Row, after: Row) -> list[VersionChange]:
    return [VersionChange(name, *pair) for name in _SOFTWARE if (pair := _replaced(before, after, name))]


def move(before: Row, after: Row) -> str | None:
    if machines := _replaced(before, after, "machine"):
        return "the card moved from {} to {}".format(*machines)
    if slots := _replaced(before, after, "pci_address"):
        return "the card moved from slot {} to {}".format(*slots)
    return None


def hardware(usual: Row, now: Row, benchmark: str, step: float, of_peers: bool = False) -> Iterator[str]:
    """What the GPU's state shows. `step` is the difference in score, which a cause must match in direction."""

    def differs(what: str, old: float, new: float, unit: str, down: str = "fell", up: str = "rose") -> str:
        if of_peers:
            return f"{what} is {unit.format(new)}, against {unit.format(old)} on its peers"
        return f"{what} {down if new < old else up} from {unit.format(old)} to {unit.format(new)}"

    def explains(name: str, share: float) -> tuple[float, float] | None:
        old, new = _known(usual, name), _known(now, name)
        if not (old and new) or min(*old, *new) <= 0 or not _apart(old, new):
            return None
        return (median(old), median(new)) if log(median(new) / median(old)) / step >= share else None

    family = benchmark.partition(".")[0]
    on_link = (family == "transfer" and benchmark != "transfer.d2d") or benchmark.endswith((".roundtrip", ".readback"))
    pair = explains("pcie_width", 0.5)
    # Whether another tool's benchmark uses the link is not known, so it must have moved about as far as the link.
    if pair and (on_link or (family not in _FAMILIES and step / log(pair[1] / pair[0]) >= 0.5)):
        yield differs("the PCIe link", *pair, "x{:g}", "narrowed", "widened")
    if on_link and (pair := explains("pcie_generation", 0.1)):
        yield differs("the PCIe link", *pair, "generation {:g}")
    if family != "transfer" or not on_link:
        clock = explains("clock_mhz", 0.5)
        if clock:
            yield differs("the clock", *clock, "{:,.0f} MHz")
        if pair := explains("memory_clock_mhz", 0.5):
            yield differs("the memory clock", *pair, "{:,.0f} MHz")
        if pair := explains("power_limit_w", 0.5):
            yield differs("the power limit", *pair, "{:,.0f} W")
        if step < 0 and (reasons := _new_throttles(usual, now)):
            yield f"the card is throttled ({', '.join(reasons)})"
        old, new = _known(usual, "temperature_c"), _known(now, "temperature_c")
        if clock and step < 0 and old and new and median(new) - median(old) >= _HOT_DEGREES:
            yield differs("the temperature", median(old), median(new), "{:.0f} °C")
    for name, label in _SETTINGS.items():
        if setting := _replaced(usual, now, name):
            state = "on" if setting[1] else "off"
            yield f"{label} is {state}, unlike on its peers" if of_peers else f"{label} was turned {state}"
    if step < 0 and all(now["other_processes"]) and set(usual["other_processes"]) == {0}:
        yield "other processes use the GPU"


def telemetry(usual: Row, now: Row) -> str:
    """Clock, temperature and power side by side, for a person to judge if no cause is found."""
    pairs = (
        f"{median(new):,.0f} {unit} against {median(old):,.0f}"
        for name, unit in (("clock_mhz", "MHz"), ("temperature_c", "°C"), ("power_w", "W"))
        if (old := _known(usual, name)) and (new := _known(now, name))
    )
    return ", ".join(pairs)


def _known(context: Row, name: str) -> list[Any]:
    return [value for value in context[name] if value is not None and value == value]


def _apart(old: list[float], new: list[float]) -> bool:
    """Whether most pairs of values differ the same way. Each is from one instant, so a few may not."""
    old = sorted(old)
    rises_less_falls = sum(bisect_left(old, value) + bisect_right(old, value) - len(old) for value in new)
    return abs(rises_less_falls) >= 0.6 * len(old) * len(new)


def _replaced(before: Row, after: Row, name: str) -> tuple[Any, Any] | None:
    old, new = list(set(before[name])), list(set(after[name]))
    return (old[0], new[0]) if len(old) == len(new) == 1 and old != new and None not in (*old, *new) else None


def _new_throttles(usual: Row, now: Row) -> list[str]:
    if not (known := _known(usual, "throttle_reasons")):
        return []
    always = set.intersection(*(set(reasons or []) for reasons in now["throttle_reasons"]))
    return sorted(always.difference(*known))
