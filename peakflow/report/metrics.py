"""The lab's present state in Prometheus' text format."""

import time
from collections import Counter
from collections.abc import Iterator

from prometheus_client import generate_latest
from prometheus_client.metrics_core import Metric
from prometheus_client.registry import Collector

from peakflow.checking.cards import Card
from peakflow.checking.result import CheckResult
from peakflow.display.labels import printable
from peakflow.lake.schema import COUNTER_STATES
from peakflow.units import RATES, TIMES

_VALUES = {
    "GFLOP/s": "operations_per_second",
    "GOP/s": "operations_per_second",
    "GB/s": "bytes_per_second",
    "us": "latency_seconds",
    "ns": "latency_seconds",
}
_HELP = {
    "check_timestamp_seconds": "When this file was made.",
    "check_complete": "0 if files of the lake could not be read.",
    "card_info": "The card's names.",
    "card_trouble": "1 if the card has an open finding.",
    "open_findings": "The card's findings that are trouble.",
    "last_measured_timestamp_seconds": "When the card was last measured, and not just found busy.",
    "operations_per_second": "The best rate in the newest run of the benchmark.",
    "bytes_per_second": "The best rate in the newest run of the benchmark.",
    "latency_seconds": "The best time in the newest run of the benchmark.",
    "peer_ratio": "The value against that of healthy peers. Below 1 is worse.",
    "limit_ratio": "The value against the hardware's limit.",
}

Sample = tuple[str, dict[str, str], float]


def metrics_text(result: CheckResult) -> bytes:
    """`result` must have its cards."""
    return generate_latest(_Metrics(result))


class _Metrics(Collector):
    def __init__(self, result: CheckResult) -> None:
        self._result = result

    def collect(self) -> list[Metric]:
        samples: list[Sample] = [
            ("check_timestamp_seconds", {}, time.time()),
            ("check_complete", {}, self._result.is_complete),
        ]
        for card in (card for card in self._result.cards if not card.row["is_archived"]):
            names = {"UUID": card.row["device_id"], "machine": card.row["machine"]}
            samples += [(name, names | labels, value) for name, labels, value in _samples(card)]
        families: dict[str, Metric] = {}
        for name, labels, value in samples:
            if name not in families:
                family = name.removesuffix("_total")
                about = _HELP.get(name, "From the card's newest reading of its counters.")
                families[name] = Metric(f"peakflow_{family}", about, "gauge" if family == name else "counter")
            families[name].add_sample(
                f"peakflow_{name}", {key: printable(text or "") for key, text in labels.items()}, float(value)
            )
        return list(families.values())


def _samples(card: Card) -> Iterator[Sample]:
    row, trouble = card.row, [finding for finding in card.findings if finding.is_trouble]
    yield "card_info", {"model": row["device"], "serial": row["serial"], "pci_address": row["pci_address"]}, 1
    yield "card_trouble", {}, bool(trouble)
    # A user's benchmark may be a part of its own, and there is no end to those.
    for (kind, part), count in Counter((one.kind.value, one.part or "") for one in trouble).most_common(20):
        yield "open_findings", {"kind": kind, "part": part}, count
    if card.measured_at:
        yield "last_measured_timestamp_seconds", {}, card.measured_at.timestamp()
    for one in card.headlines:
        labels, unit = {"benchmark": one.row["benchmark"]}, one.row["unit"]
        if unit in _VALUES:
            yield _VALUES[unit], labels, one.row["value"] * (RATES | TIMES)[unit]
        ratios = {"peer_ratio": one.of_peers, "limit_ratio": one.of_limit}
        yield from ((name, labels, ratio) for name, ratio in ratios.items() if ratio is not None)
    for name, value in card.counters.items():
        if name.isidentifier() and name.isascii():  # An imported row may have any.
            spelt = name.removesuffix("_c") + "_celsius" if name.endswith("_c") else name
            spelt = spelt.removesuffix("_s") + "_seconds" if spelt.endswith("_s") else spelt
            yield f"card_{spelt}" + "_total" * (name not in COUNTER_STATES), {}, value
