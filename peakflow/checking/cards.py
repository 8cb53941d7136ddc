"""Where each card stands, healthy or not: its headline values against its peers and its limit, and its counters."""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime
from math import exp, isfinite, log

from peakflow.checking.coverage import Coverage
from peakflow.checking.findings import Finding
from peakflow.checking.references import Against
from peakflow.display.naming import grouped
from peakflow.lake.schema import Row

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


@dataclass(frozen=True)
class Card:
    row: Row  # with its names, and when it was last seen and measured
    place: str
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
    own = grouped(findings, lambda finding: finding.device_id)
    return [
        Card(row, history.naming(row)["place"], headlines.get(id, []), counters.get(id, {}), own.get(id, []))
        for row in history.devices
        if (id := row["device_id"]) and not row["is_archived"]
    ]
