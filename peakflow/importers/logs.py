"""Recognises a tool's log by its content, and turns its results into rows."""

import re
from collections import Counter
from collections.abc import Iterator
from datetime import timedelta
from functools import lru_cache

from peakflow.importers.foreign_units import more_is_better
from peakflow.importers.formats import (
    babelstream,
    clpeak_csv,
    clpeak_json,
    clpeak_text,
    clpeak_xml,
    cuda_bandwidth_test,
    nccl_json,
    nccl_text,
    nvbandwidth_json,
    nvbandwidth_text,
    ocl_bandwidth_test,
)
from peakflow.importers.parsing import Log, Origin, Unreadable
from peakflow.importers.points import USUAL_SIZES, Spelling, spelling
from peakflow.lake.schema import Row, Status

_DOCUMENTS = (clpeak_xml, clpeak_json, nvbandwidth_json, nccl_json, clpeak_csv)
_PRINTOUTS = (clpeak_text, nvbandwidth_text, cuda_bandwidth_test, ocl_bandwidth_test, babelstream, nccl_text)

NOMINAL_SIZE = "size is nominal: the tool does not state it"


def read_log(text: str) -> Log:
    text = re.sub(r"\x1b\[[0-9;?]*[A-Za-z]", "", text)  # A terminal's colours.
    found = [one for one in _DOCUMENTS if one.recognises(text)][:1] or [x for x in _PRINTOUTS if x.recognises(text)]
    if not found:
        raise Unreadable("it is not the output of a tool that peakflow knows, nor a plain table")
    if len(found) > 1:
        raise Unreadable("it holds the output of several tools: give each a file of its own")
    log: Log = found[0].read(text)
    if not log.results:
        raise Unreadable(f"it is from {log.source}, but holds no results")
    return log


def rows(log: Log, origin: Origin) -> Iterator[Row]:
    repeats: Counter[object] = Counter()
    for result in log.results:
        card, axes = result.device, tuple(result.axes.items())
        if result.size_is_unstated:
            axes += (("size", str(USUAL_SIZES[result.benchmark])),)
        point = _spelling(result.benchmark, axes)
        machine = card.machine or origin.machine
        device_id = f"{machine}/{card.pci_address or f'{card.device}/{card.ordinal}'}"
        series = (device_id, card.backend, card.platform, point.benchmark, axes)
        repeats[series] += 1
        yield {name: value for name, value in vars(card).items() if name != "ordinal"} | {
            "machine": machine,
            "device_id": device_id,
            # A run that was appended to a log is the later one, though the log has one date.
            "measured_at": (origin.date + timedelta(microseconds=repeats[series] - 1)).isoformat(),
            "benchmark": point.benchmark,
            "params": point.params,
            "timer": point.timer,
            "value": result.number if result.status == Status.OK else None,
            "samples": None if result.number is None else [result.number],
            "unit": result.unit,
            "higher_is_better": more_is_better(result.unit),
            "status": result.status,
            "reason": result.reason,
            "launch_shape": NOMINAL_SIZE if result.size_is_unstated else None,
            "source": log.source,
            "method": log.method(result),
            "source_file": origin.path,
            "machine_is_guess": origin.machine_is_guess and not card.machine,
            "date_is_guess": origin.date_is_guess,
        }


@lru_cache(maxsize=4096)
def _spelling(benchmark: str, axes: tuple[tuple[str, str], ...]) -> Spelling:
    return spelling(benchmark, dict(axes))
