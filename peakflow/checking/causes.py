"""Says what differs between two sets of rows, where that could explain a difference in speed.

A context maps each column to its values in one of the sets.
"""

from bisect import bisect_left, bisect_right
from collections.abc import Iterator
from dataclasses import dataclass
from math import log
from statistics import median
from typing import Any, NamedTuple

from peakflow.checking.findings import UNKNOWN_CAUSE
from peakflow.lake.schema import Row

_SOFTWARE = {
    "driver": "the driver",
    "compiler_version": "the compiler",
    "blas_version": "the BLAS library",
    "vbios": "the VBIOS",
    "host_kernel": "the host's kernel",
    "source_version": "the measuring tool",
    "method": "the method",
}
_SETTINGS = {"ecc": "ECC", "mig": "MIG"}
_HOT_DEGREES = 8
_FAMILIES = {"compute", "matrix", "memory", "transfer", "launch", "vector_add", "gemm"}
COOLING = "check the card's fans, airflow and heat sink"
POWER = "check the card's power limit, its cables and the power supply"
_CLOCKS = "look for locked clocks with `nvidia-smi -q -d CLOCK,PERFORMANCE`"
RESEAT = "reseat the card, and check its slot and riser"


class Cause(NamedTuple):
    text: str
    action: str = ""  # what to do about it


def in_words(causes: list[Cause], otherwise: str) -> Row:
    """The fields of a finding. The causes come from the vague to the definite, so the last action is the best."""
    action = next((cause.action for cause in reversed(causes) if cause.action), otherwise)
    return {"cause": "; ".join(cause.text for cause in causes) or UNKNOWN_CAUSE, "action": action}


@dataclass(frozen=True)
class VersionChange:
    """A change of software."""

    column: str
    old: str
    new: str

    def __str__(self) -> str:
        return f"{_SOFTWARE[self.column]} changed from {self.old} to {self.new}"

    @property
    def action(self) -> str:
        return f"measure one node with {_SOFTWARE[self.column]} {self.old}; if it is fast again, roll back"


def version_changes(before: Row, after: Row) -> list[VersionChange]:
    return [VersionChange(name, *pair) for name in _SOFTWARE if (pair := _replaced(before, after, name))]


def software_of_peers(usual: Row, now: Row) -> list[Cause]:
    """The first is the likeliest, so only it says what to do."""
    return [
        Cause(f"{_SOFTWARE[one.column]} is {one.new}, against {one.old} on its peers", "" if rank else one.action)
        for rank, one in enumerate(version_changes(usual, now))
    ]


def slots(before: Row, after: Row) -> list[tuple[str, str | None]]:
    """The machine and PCI address before and after, if each is one and they differ."""
    old, new = (set(zip(context["machine"], context["pci_address"], strict=True)) for context in (before, after))
    return [*old, *new] if len(old) == len(new) == 1 and old != new and (None, None) not in old | new else []


def hardware(usual: Row, now: Row, benchmark: str, step: float, of_peers: bool = False) -> Iterator[Cause]:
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
        yield Cause(differs("the PCIe link", *pair, "x{:g}", "narrowed", "widened"), RESEAT)
    if on_link and (pair := explains("pcie_generation", 0.1)):
        yield Cause(differs("the PCIe link", *pair, "generation {:g}"), RESEAT)
    if family != "transfer" or not on_link:
        clock = explains("clock_mhz", 0.5)
        if clock:
            yield Cause(differs("the clock", *clock, "{:,.0f} MHz"), _CLOCKS)
        if pair := explains("memory_clock_mhz", 0.5):
            yield Cause(differs("the memory clock", *pair, "{:,.0f} MHz"), _CLOCKS)
        if pair := explains("power_limit_w", 0.5):
            yield Cause(differs("the power limit", *pair, "{:,.0f} W"), POWER)
        if step < 0 and (known := _known(usual, "throttle_reasons")):
            yield from throttling(now, set().union(*known))
        old, new = _known(usual, "temperature_c"), _known(now, "temperature_c")
        if clock and step < 0 and old and new and median(new) - median(old) >= _HOT_DEGREES:
            yield Cause(differs("the temperature", median(old), median(new), "{:.0f} °C"), COOLING)
    for name, label in _SETTINGS.items():
        if setting := _replaced(usual, now, name):
            state = "on" if setting[1] else "off"
            text = f"{label} is {state}, unlike on its peers" if of_peers else f"{label} was turned {state}"
            yield Cause(text, f"set {label} as it should be, or accept the finding")
    if step < 0 and all(now["other_processes"]) and set(usual["other_processes"]) == {0}:
        yield Cause("other processes use the GPU", "measure again when the card is free")


def throttling(now: Row, usual_reasons: set[str]) -> Iterator[Cause]:
    if reasons := sorted(set.intersection(*(set(one or []) for one in now["throttle_reasons"])) - usual_reasons):
        words = ", ".join(reasons)
        action = COOLING if "thermal" in words else POWER if "power" in words or "slowdown" in words else _CLOCKS
        yield Cause(f"the card is throttled ({words})", action)


def telemetry(usual: Row | None, now: Row) -> str:
    """Clock, temperature and power, beside the usual ones, for a person to judge if no cause is found."""
    pairs = (
        f"{median(new):,.0f} {unit}"
        + (f" against {median(old):,.0f}" if usual and (old := _known(usual, name)) else "")
        for name, unit in (("clock_mhz", "MHz"), ("temperature_c", "°C"), ("power_w", "W"))
        if (new := _known(now, name))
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
