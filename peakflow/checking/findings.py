"""What a check returns."""

import hashlib
from collections.abc import Mapping
from dataclasses import dataclass, field
from datetime import datetime
from enum import StrEnum
from typing import Any

UNKNOWN_CAUSE = "unknown"


class Kind(StrEnum):
    """Most severe first."""

    MISSING = "missing"
    FAILURE = "failure"
    CHANGE = "change"
    OUTLIER = "outlier"


class State(StrEnum):
    OPEN = "open"
    ACKNOWLEDGED = "acknowledged"
    UNCONFIRMED = "unconfirmed"  # It rests on one night, or on one imported log whose date is a guess.
    IMPROVED = "improved"
    RECOVERED = "recovered"  # It got worse, and has since come back.
    PAST = "past"  # Nobody measures the series any more.
    UNMEASURED = "unmeasured"  # Others used the GPU, so its speed is not known.


@dataclass(frozen=True, kw_only=True)
class Finding:
    """One thing about one device and series. What concerns a whole device has no series and no benchmark."""

    kind: Kind
    machine: str
    device: str
    device_id: str
    pci_address: str | None = None
    backend: str | None = None
    benchmark: str | None = None
    params: Mapping[str, str] = field(default_factory=dict)
    series: str | None = None
    since: datetime
    change_pct: float | None = None  # Negative is worse, for rates and times alike.
    baseline: float | None = None
    value: float | None = None
    unit: str | None = None
    cause: str = UNKNOWN_CAUSE
    evidence: str = ""
    is_drift: bool = False
    state: State = State.OPEN
    why: str | None = None  # the reason given to `peakflow ack`
    ack_id: str | None = None
    shared_cause: str | None = None  # Findings of several machines that have the same one form one group.
    runs: int | None = None  # that show it
    seen_at: datetime  # when a run last showed it
    last_ok_at: datetime | None = None  # For a failure, when the point last worked.

    @property
    def is_trouble(self) -> bool:
        return self.state is State.OPEN

    @property
    def key(self) -> str:
        return f"{self.kind} {self.series or self.device_id}"


@dataclass(frozen=True, kw_only=True)
class Group:
    """What people see as one problem: a faulty card, a faulty node, or one cause across the fleet."""

    id: str  # for `peakflow ack`
    where: str  # such as "gpu09 (8 GPUs)" or "12 machines"
    what: str  # such as "transfer.h2d pinned 256MiB and 11 more"
    since: datetime
    findings: tuple[Finding, ...]  # worst first

    @property
    def worst(self) -> Finding:
        """The finding whose baseline, value and evidence stand for the group."""
        return self.findings[0]

    @property
    def kind(self) -> Kind:
        return self.worst.kind

    @property
    def state(self) -> State:
        return self.worst.state

    @property
    def is_trouble(self) -> bool:
        return self.worst.is_trouble

    @property
    def change_pct(self) -> float | None:
        return self.worst.change_pct

    @property
    def cause(self) -> str:
        return self.worst.cause

    @property
    def machines(self) -> list[str]:
        return sorted({finding.machine for finding in self.findings})


def short_id(*parts: object) -> str:
    return hashlib.sha256(repr(parts).encode()).hexdigest()[:8]


def measures(baseline: float, value: float, sign: int) -> dict[str, Any]:
    """`sign` is 1 for a rate and -1 for a time."""
    # To nine digits, which undoes the rounding of the logarithm.
    baseline, value = float(f"{baseline:.9g}"), float(f"{value:.9g}")
    return {"baseline": baseline, "value": value, "change_pct": round(100 * sign * (value / baseline - 1), 2)}
