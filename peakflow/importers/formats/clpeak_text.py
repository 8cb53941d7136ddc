"""What clpeak 1 and 2 print, mixed with compilers' messages and people's notes."""

import re
from collections import Counter
from dataclasses import dataclass, field, replace
from functools import lru_cache

from peakflow.importers.formats import clpeak
from peakflow.importers.parsing import CUT_OFF, Log, Result, Unreadable, excerpt, is_number, numbered_lines

_HEADING = re.compile(r"([^:]+) \(([a-z/%]{1,12})\)", re.I)
_FACT = re.compile(r"(backend|platform|device|driver version|compute units|sms)(?: ([0-9]{1,6}))? ?:(.*)", re.I)
_SYSTEM = re.compile(r" \((linux|win|android|macintosh|freebsd|unknown)[^()]*\)$", re.I)
_STATUS = re.compile(r"\[(unsupported|skipped|error)\] ?(.*)", re.I)

# Titles that are not the test's name in other letters, by how they begin.
_TITLES = {
    "integer_compute_fast": "integer_compute_fast",
    "integer_char": "integer_compute_char",
    "integer_short": "integer_compute_short",
    "integer_compute_32_bit": "integer_compute",
    "int8_dot_product_compute": "integer_compute_int8_dp",
    "mixed_precision_compute_fp16xfp16": "mixed_precision_compute",
    "bf16_compute": "bfloat16_compute",
}
_LABELS = {
    "enqueuewritebuffer_non_blocking": "enqueuewritebuffer_nonblocking",
    "enqueuereadbuffer_non_blocking": "enqueuereadbuffer_nonblocking",
    "enqueuemapbuffer_for_read": "enqueuemapbuffer",
    "enqueueunmap_after_write": "enqueueunmap",
}


def recognises(text: str) -> bool:
    has_device = re.search(r"(?im)^[ \t]*device( [0-9]+)? ?:", text)
    return bool(has_device and re.search(r"(?i)\((gbps|[gt]flops|[gt]i?ops)\)|kernel launch latency", text))


def read(text: str) -> Log:
    reader, lines = _Reader(), numbered_lines(text)
    if lines and not text.endswith("\n") and re.search(r" : -?[0-9]+\.?[0-9]?$", lines[-1][1]):
        raise Unreadable(CUT_OFF, lines[-1][0])
    # clpeak prints a label before it measures, so a log that is still being written ends with one.
    for number, line in lines[:-1] if lines and lines[-1][1].endswith(":") else lines:
        reader.take(number, " ".join(line.split()), indent=len(line) - len(line.lstrip()))
    return clpeak.log("2" if "backend" in reader.facts else "1", reader.results)


@dataclass
class _Section:
    title: str
    unit: str
    indent: int = 0
    metrics: set[str] = field(default_factory=set)


@dataclass
class _Reader:
    results: list[Result] = field(default_factory=list)
    facts: dict[str, str] = field(default_factory=dict)
    models: Counter[str] = field(default_factory=Counter)
    ordinal: int = 0
    section: _Section | None = None
    waiting: tuple[_Section, str] | None = None  # the last label, if other output stood in place of its value

    def take(self, number: int, line: str, indent: int) -> None:
        label, colon, value = (part.strip() for part in line.partition(":"))
        if fact := _FACT.fullmatch(line):
            self._note(fact[1].lower(), fact[2], fact[3].strip())
        elif heading := _HEADING.fullmatch(line):
            self.section, self.waiting = _Section(heading[1], heading[2], indent), None
        elif lack := re.match(r"no (half|double) precision support", line, re.I):
            self._add(number, _Section(f"{lack[1]} precision compute", "gflops"), "", line, "unsupported")
        elif colon and label.lower() == "kernel launch latency":
            self._value(number, _Section(label, "us"), "dispatch", re.sub(r"(?i) ?us$", "", value))
        elif self.waiting and re.fullmatch(r"[0-9]+\.[0-9]{2}", line):
            self.results.pop()
            self._add(number, *self.waiting, line)
        elif self.section:
            self._within(self.section, number, line, indent)
        elif colon and _is_known(label) and is_number(value):
            raise Unreadable(f"the result {excerpt(line)} has no test's heading above it", number)

    def _within(self, section: _Section, number: int, line: str, indent: int) -> None:
        label, colon, value = (part.strip() for part in line.partition(":"))
        is_nested = indent > section.indent or not section.indent
        if status := _STATUS.fullmatch(line):
            self._add(number, section, "", status[2], status[1].lower())
        elif colon and _is_known(label):
            self._value(number, section, _LABELS.get(_slug(label), _slug(label)), value)
        elif colon and is_nested and " :" in line and (_STATUS.match(value) or is_number(_bare(value))):
            self._value(number, section, label, value)
        elif not section.metrics and re.fullmatch(r"cl\w+ ?\(-[0-9]+\)", line):
            self._add(number, section, "", line, "error")

    def _note(self, name: str, index: str | None, value: str) -> None:
        if name in ("backend", "platform", "device"):
            self.section = self.waiting = None
            for stale in ("device", "driver version", "compute units"):
                self.facts.pop(stale, None)
        if name == "backend":
            self.facts["platform"] = value
        elif name == "platform":
            self.models.clear()  # A platform that comes again is a later run on the same cards.
        elif name == "device":
            self.ordinal = int(index) if index else self.models[value]
            self.models[value] += 1
        self.facts["compute units" if name == "sms" else name] = value

    def _value(self, number: int, section: _Section, metric: str, value: str) -> None:
        if metric in section.metrics:
            raise Unreadable(f"{metric} comes twice under {excerpt(section.title)}: a heading is damaged", number)
        if status := _STATUS.fullmatch(value):
            self._add(number, section, metric, status[2], status[1].lower())
        elif is_number(_bare(value)) or re.fullmatch(r"[-+]?[0-9]\S*|[0-9., ]+", _bare(value)):
            self._add(number, section, metric, _bare(value))
        else:
            self._add(number, section, metric, value, "error")
            self.waiting = section, metric

    def _add(self, number: int, section: _Section, metric: str, text: str, status: str = "ok") -> None:
        facts = self.facts
        if not facts.get("device"):
            raise Unreadable("this result has no 'Device:' line above it", number)
        driver, units = _SYSTEM.sub("", facts.get("driver version", "")), facts.get("compute units", "")
        model = clpeak.device(facts["device"], facts.get("backend", "opencl"), facts.get("platform", ""), driver, units)
        card = replace(model, ordinal=self.ordinal)
        self.results.append(clpeak.result(card, _test(section, metric), metric, section.unit, text, status, number))
        section.metrics.add(metric)
        self.waiting = None


def _test(section: _Section, metric: str) -> str:
    """The name that clpeak's other formats give to a section."""
    title = _slug(section.title)
    if title.startswith("cublaslt_gemm"):
        return "cublas-fp" if "flop" in section.unit.lower() else "cublas-int"
    if metric.startswith(("wmma_", "coopmat_", "mfma_", "smfmac_")):
        return metric
    if metric and "_mma_" in title:
        return "wmma_fp16_f16" if metric == "fp16_f16acc" else f"wmma_{metric}"
    return next((test for start, test in _TITLES.items() if title.startswith(start)), title)


def _is_known(label: str) -> bool:
    return bool(clpeak.VECTOR.fullmatch(label.lower())) or label.lower().startswith(("enqueue", "memcpy"))


def _bare(value: str) -> str:
    """Without a remark, such as `(zero-copy)` or the change since a baseline."""
    return value.partition(" (")[0]


@lru_cache(maxsize=1024)
def _slug(text: str) -> str:
    return "_".join(re.findall(r"[a-z0-9]+", text.lower()))
