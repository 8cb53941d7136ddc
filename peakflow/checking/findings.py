"""What a check returns."""

import hashlib
from collections.abc import Mapping
from dataclasses import dataclass, field
from datetime import datetime
from enum import StrEnum
from math import exp
from typing import Any

UNKNOWN_CAUSE = "unknown"


class Kind(StrEnum):
    MISSING = "missing"
    HARDWARE = "hardware"
    FAILURE = "failure"
    CHANGE = "change"
    OUTLIER = "outlier"
    BELOW_LIMIT = "below_limit"
    ERRATIC = "erratic"

    @property
    def family(self) -> str:
        """The kinds of a loss differ only in how it shows, so one fault may pass from one to another."""
        return self.value if self in (Kind.MISSING, Kind.HARDWARE, Kind.FAILURE) else "slow"


class State(StrEnum):
    OPEN = "open"
    ACKNOWLEDGED = "acknowledged"
    UNCONFIRMED = "unconfirmed"  # It rests on too little, or may be the method's doing.
    IMPROVED = "improved"
    RECOVERED = "recovered"  # It got worse, and has since come back.
    PAST = "past"  # Nobody measures the series any more.


@dataclass(frozen=True, kw_only=True)
class Finding:
    """One thing about one device: a slow part or benchmark, a point that fails, or its silence.

    A loss gives the figures of one typical series. What concerns the whole device has no series and no benchmark.
    """

    kind: Kind
    machine: str
    device: str
    device_id: str
    place: str  # such as "gpu09 card 3"
    claim: str  # such as "memory is 9% slower than 47 peers"
    pci_address: str | None = None
    serial: str | None = None
    part: str | None = None
    backend: str | None = None
    benchmark: str | None = None
    params: Mapping[str, str] = field(default_factory=dict)
    series: str | None = None
    all_series: tuple[str, ...] = ()  # of a loss
    since: datetime
    change_pct: float | None = None  # Negative is worse, for rates and times alike.
    baseline: float | None = None
    value: float | None = None
    unit: str | None = None
    cause: str = UNKNOWN_CAUSE
    action: str = ""
    evidence: str = ""
    is_drift: bool = False
    state: State = State.OPEN
    why: str | None = None  # the reason given to `peakflow ack`
    ack_id: str | None = None
    shared_cause: str | None = None  # Findings of several machines that have the same one form one group.
    runs: int | None = None  # that show it
    seen_at: datetime  # when a run last showed it
    worsened_at: datetime | None = None  # the last fall if there were several, or when a failure last opened
    returned_at: datetime | None = None  # an erratic part's first run after its last five good ones in a row
    is_misdated: bool = False
    is_whole_part: bool = False  # Otherwise the claim names one benchmark, and a note covers only that.
    status: str | None = None  # of a failure, or the name of a hardware fault
    # When a failing point had another status, since it last worked. It tells what an older note was about.
    otherwise_at: tuple[datetime, ...] = field(default=(), compare=False)

    @property
    def is_trouble(self) -> bool:
        return self.state is State.OPEN

    @property
    def summary(self) -> str:
        return f"{self.place}: {self.claim}"

    @property
    def readings(self) -> int:
        return len(self.all_series) or int(self.series is not None)


@dataclass(frozen=True, kw_only=True)
class Group:
    """What people see as one problem: a faulty card, a faulty node, or one cause across the fleet."""

    id: str  # for `peakflow ack`
    where: str  # such as "gpu09 card 3", "gpu09 (8 cards)" or "12 machines (96 cards)"
    what: str  # such as "memory and 1 more"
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


def measures(usual_score: float, score: float, sign: int) -> dict[str, Any]:
    """`sign` is 1 for a rate and -1 for a time."""
    # To nine digits, which undoes the rounding of the logarithm.
    baseline, value = (float(f"{exp(sign * one):.9g}") for one in (usual_score, score))
    return {"baseline": baseline, "value": value, "change_pct": round(100 * sign * (value / baseline - 1), 2)}
