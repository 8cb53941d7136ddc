"""Where each card stands, healthy or not: its headline values against its peers and its limit, and its counters."""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime
from math import exp, isfinite, log
from typing import NamedTuple

import numpy as np

from peakflow.checking.coverage import Coverage
from peakflow.checking.findings import Finding
from peakflow.checking.references import Against, split_by
from peakflow.display.naming import grouped
from peakflow.lake.schema import PARTS, Row

HEADLINES = (
    "compute.fp64", "compute.fp32", "compute.fp16", "compute.int32", "matrix.fp64", "matrix.tf32", "matrix.fp16",
    "matrix.bf16", "matrix.fp8", "matrix.int8", "burn", "memory.read", "memory.write", "memory.copy", "memory.triad",
    "transfer.h2d", "transfer.d2h", "launch.roundtrip",
)  # fmt: skip


@dataclass(frozen=True)
class Headline:
    row: Row  # of the table `checked`
    of_peers: float | None  # Below 1 is worse, for times too.
    of_limit: float | None


class Lag(NamedTuple):
    """Of one part."""

    of_peers: float | None  # the median of its series
    is_compared: bool  # with anything


@dataclass(frozen=True)
class Card:
    row: Row  # with its names, and when it was last seen and measured
    place: str
    parts: dict[str, Lag]
    headlines: list[Headline]
    counters: dict[str, float]
    findings: list[Finding]

    @property
    def measured_at(self) -> datetime | None:
        at: datetime | None = self.row["measured_at"]
        return at


def cards_of(coverage: Coverage, findings: Sequence[Finding]) -> list[Card]:
    """It needs the connection that the check used."""
    history = coverage.present.history
    peers = next(one.level for one in coverage.references if one.against is Against.PEERS)

    def headline(row: Row) -> Headline:
        level, limit = peers[row["position"]], row["usable_limit"]
        of_peers = exp(row["sign"] * log(row["value"]) - level) if isfinite(level) and row["value"] > 0 else None
        return Headline(row, of_peers, row["value"] / limit if limit else None)

    positions = history.query("headlines", benchmarks=list(HEADLINES))["position"].to_pylist()
    headlines = grouped(map(headline, history.rows(positions)), lambda one: one.row["device_id"])
    counters = {
        row["device_id"]: dict(row["counters"] or ()) for row in history.query("counters", only=None).to_pylist()
    }
    parts = _parts(coverage, peers)
    own = grouped(findings, lambda finding: finding.device_id)
    return [
        Card(
            row,
            history.naming(row)["place"],
            parts.get(id, {}),
            headlines.get(id, []),
            counters.get(id, {}),
            own.get(id, []),
        )
        for row in history.devices
        if (id := row["device_id"])
    ]


def _parts(coverage: Coverage, peers: np.ndarray) -> dict[str, dict[str, Lag]]:
    present, history = coverage.present, coverage.present.history
    is_compared = np.any([np.isfinite(one.level + one.least) for one in coverage.references], axis=0)
    lags = present.recent[:, -1] - peers
    parts: dict[str, dict[str, Lag]] = {}
    is_current = (
        present.has_value
        & ~history.column("is_misdated")
        & (history.column("is_archived") | ~history.column("is_dropped"))
    )
    names = np.where(np.isin(history.column("part"), PARTS), history.column("part"), "other")
    keys = np.unique(history.column("device_id") + " " + names, return_inverse=True)[1]
    for members in split_by(keys, np.flatnonzero(is_current)):
        known = lags[members][np.isfinite(lags[members])]
        lag = Lag(round(exp(np.median(known)), 4) if len(known) else None, bool(is_compared[members].any()))
        parts.setdefault(history.column("device_id")[members[0]], {})[names[members[0]]] = lag
    return parts
