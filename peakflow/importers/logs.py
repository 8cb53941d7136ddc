"""Reads a job log: has each tool's blocks read, accounts for every line that looks like a result, and makes rows."""

import re
from collections import Counter
from collections.abc import Iterator, Sequence
from datetime import datetime, timedelta
from functools import lru_cache
from typing import NamedTuple

from peakflow.display.labels import counted
from peakflow.importers import blocks, hosts, prefixes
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
from peakflow.importers.machine_names import RANK
from peakflow.importers.parsing import FUTURE_ADVICE, Document, Origin, Result, Unreadable, excerpt, latest_time
from peakflow.importers.points import USUAL_SIZES, Spelling, spelling
from peakflow.lake.schema import Row, Status

_FORMATS = blocks.Formats(
    babelstream.FORMAT,
    clpeak_csv.FORMAT,
    clpeak_json.FORMAT,
    clpeak_text.FORMAT,
    clpeak_xml.FORMAT,
    cuda_bandwidth_test.FORMAT,
    nccl_json.FORMAT,
    nccl_text.FORMAT,
    nvbandwidth_json.FORMAT,
    nvbandwidth_text.FORMAT,
    ocl_bandwidth_test.FORMAT,
)
# Of any program: a rate or a short time, a label with a measured number, or a table's row that ends in such numbers.
_LIKE_RESULT = re.compile(
    r"(?i)[0-9] ?([kmgtp]i?(b/s|bps|bytes/s(ec)?|flops?(/s)?|i?ops)|[nu\u00b5\u03bc]s)\b"
    r"|(?<!version) : -?[0-9]+\.[0-9]{2,}( \(.*)?$"
    r"|([0-9]|n/a)[ ,;]([0-9]+\.[0-9]+|n/a)$"
)

NOMINAL_SIZE = "size is nominal: the tool does not state it"


class Entry(NamedTuple):
    """A result, and what the log says about it."""

    result: Result
    source: str
    owner: hosts.Owner
    writer: prefixes.Writer
    stamp: str | None


class JobLog(NamedTuple):
    entries: list[Entry]
    passed_over: str | None  # says which lines look like results, but of no tool that we know

    @property
    def results(self) -> list[Result]:
        return [entry.result for entry in self.entries]


def read_log(text: str) -> JobLog:
    lines = list(prefixes.without_prefixes(text, _FORMATS.is_tools))
    read: list[tuple[blocks.Found, Result]] = []
    sources: list[str] = []
    understood: set[int | None] = set()
    tools = []
    for found in blocks.split(lines, _FORMATS):
        log = found.format.read(found.block)
        tools.append(log.source)
        read += [(found, result) for result in log.results]
        sources += [log.source] * len(log.results)
        understood.update(log.understood, (result.line for result in log.results))
        understood.update(number for number, _ in found.block.numbered if isinstance(found.format, Document))
    passed_over = _account_for([line for line in lines if line.number not in understood])
    if not tools:
        raise Unreadable("it is not the output of a tool that peakflow knows, nor a plain table")
    if not read:
        raise Unreadable("; ".join(filter(None, [f"it is from {tools[0]}, but holds no results", passed_over])))
    entries = []
    for (found, result), source, owner in zip(read, sources, hosts.owners(read), strict=True):
        stamp = lines[(result.line or found.block.line_in_file(1)) - 1].stamp
        entries.append(Entry(result, source, owner, found.writer, result.time or stamp))
    return JobLog(entries, passed_over)


def _account_for(unread: Sequence[prefixes.Line]) -> str | None:
    """Refuses the log if one of these lines is a known tool's result. Any other that looks like one is named."""
    alike = []
    for line in unread:
        text = blocks.squeezed(line.text)
        if (sign := _FORMATS.sign(text)) and not sign.is_start:
            raise Unreadable(
                f"{excerpt(text)} is not understood here: a line above it is missing or damaged", line.number
            )
        if not sign and _LIKE_RESULT.search(text):
            alike.append((line.number, text))
    if not alike:
        return None
    lines = counted(len(alike), "line")
    return f"passed over {lines} that may hold other results, from line {alike[0][0]}: {excerpt(alike[0][1])}"


def notes(log: JobLog, origin: Origin) -> Iterator[str]:
    """What the user should know of how the log was read."""
    if log.passed_over:
        yield log.passed_over
    if len(names := sorted({entry.owner.guess for entry in log.entries if entry.owner.guess})) > 1:
        some = f"{counted(len(names), 'heading')}, such as {names[0]} and {names[1]},"
        yield f"{some} " + (
            "were taken for machines" if origin.machine_is_guess else "count as one machine, by --machine"
        )
    if origin.machine_is_guess and (runs := _most_unexplained_repeats(log)) > 1:
        yield (
            f"{runs} runs with no host or time count as one card's history:"
            " if they are several machines', put a line such as 'Host: gpu01' above each"
        )


def _most_unexplained_repeats(log: JobLog) -> int:
    repeats = Counter(
        (result.device, result.benchmark, *result.axes.items())
        for result, _, owner, _, stamp in log.entries
        if not stamp and not any(owner)
    )
    return max(repeats.values(), default=0)


def rows(log: JobLog, origin: Origin) -> Iterator[Row]:
    """Beside the lake's columns, a row has its `writer`, and what `Duplicates.stage_logs` asks for."""
    repeats: Counter[object] = Counter()
    for result, source, owner, writer, stamp in log.entries:
        card = result.device
        machine, machine_is_guess = _machine(owner, origin)
        place = card.pci_address or f"{card.device}/{card.ordinal}"
        if owner.rank and not card.pci_address and not machine_is_guess:
            place += f"/rank {owner.rank}"  # Each task may have another card as its device 0.
        time, date_is_guess = _time(stamp, origin, result.line)
        outcome = _outcome(result)
        series = (machine, place, card.backend, card.platform, result.benchmark, *outcome["params"].items(), time)
        repeats[series] += 1
        former = _outcome(result.formerly) if result.formerly else {}
        version = card.source_version or result.major_version
        yield (
            {name: value for name, value in vars(card).items() if name != "ordinal"}
            | outcome
            | {
                "machine": machine,
                "device_id": f"{machine}/{place}",
                # A run that was appended to a log is the later one, though the log has one date.
                "measured_at": (time + timedelta(microseconds=repeats[series] - 1)).isoformat(),
                "unit": result.unit,
                "higher_is_better": more_is_better(result.unit)
                if result.higher_is_better is None
                else result.higher_is_better,
                "reason": result.reason,
                "launch_shape": NOMINAL_SIZE if result.size_is_unstated else None,
                "source": source,
                # Kernels change between releases, so this has as much of the version as the file tells.
                "method": f"{source} {version}" if version else source,
                "source_file": origin.path,
                "source_file_id": origin.file_id,
                "machine_is_guess": machine_is_guess,
                "date_is_guess": date_is_guess,
                "writer": writer,
                "stamp": stamp,
                "formerly": {name: former[name] for name in ("params", "status", "value", "samples")}
                if former
                else None,
            }
        )


def _machine(owner: hosts.Owner, origin: Origin) -> tuple[str, bool]:
    """And whether it is a guess."""
    if owner.stated or not origin.machine_is_guess:
        return owner.stated or origin.machine, False
    return (owner.guess or origin.machine) + (RANK + owner.rank if owner.rank else ""), True


def _time(stamp: str | None, origin: Origin, line: int | None) -> tuple[datetime, bool]:
    """And whether it is a guess."""
    if not stamp:
        return origin.date, origin.date_is_guess
    time, has_year = prefixes.time_of(stamp, origin.date, line)
    if has_year and time > latest_time():
        raise Unreadable(f"the time {excerpt(stamp)} {FUTURE_ADVICE}", line)
    return time, origin.date_is_guess and not has_year


def _outcome(result: Result) -> Row:
    axes = tuple(result.axes.items())
    if result.size_is_unstated:
        axes += (("size", str(USUAL_SIZES[result.benchmark])),)
    point = _spelling(result.benchmark, axes)
    return {
        "benchmark": point.benchmark,
        "params": point.params,
        "timer": point.timer,
        "status": result.status,
        "value": result.number if result.status == Status.OK else None,
        "samples": None if result.number is None else [result.number],
    }


@lru_cache(maxsize=4096)
def _spelling(benchmark: str, axes: tuple[tuple[str, str], ...]) -> Spelling:
    return spelling(benchmark, dict(axes))
