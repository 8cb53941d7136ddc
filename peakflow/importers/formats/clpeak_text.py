"""What all versions of clpeak print, mixed with compilers' messages and people's notes."""

import re
from collections import Counter
from dataclasses import dataclass, field, replace

from peakflow.importers.foreign_units import conversion
from peakflow.importers.formats import clpeak
from peakflow.importers.formats.clpeak import slug
from peakflow.importers.parsing import CUT_OFF, Block, Device, Log, Printout, Result, Unreadable, excerpt, is_number

_HEADING = re.compile(r"((?:[0-9]:[0-9]|[^:])+) \(([a-z/%]{1,12})\)", re.I)
_FACT = re.compile(
    rf"(?:(?:{clpeak.BACKENDS}) (?=device))?"
    r"(backend|platform|device|driver version|compute units|sms)(?: ([0-9]{1,6}))? ?:(.*)",
    re.I,
)
_EARLY_BACKEND = re.compile(r"=== (\w+) backend ===", re.I)  # of 2.0.0 to 2.0.6
_SYSTEM = re.compile(r" \((linux|win|android|macintosh|freebsd|unknown)[^()]*\)$", re.I)
_STATUS = re.compile(r"\[(unsupported|skipped|error)\] ?(.*)", re.I)
_WITH_UNIT = re.compile(rf"(\S+) ({clpeak.SCALED_UNIT.pattern}|ppm)")
_NEWEST = "after 2.1.2"  # Its text has a unit after each value, and none in the titles.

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
    "host_dev_pinned": "h2d_pinned",
    "dev_host_pinned": "d2h_pinned",
}
_NEWEST_TITLES = {
    "tensor_cores_wmma": "wmma",
    "cublaslt_gemm": "cublas_gemm",
    "dram_bandwidth": "global_memory_bandwidth",
}
_USUAL_TITLE = re.compile(r"(?i)[\w -]+(compute|bandwidth|latency)( [\w+ -]{1,20})?( \(.*\))?( \[.*\])?")


def read(block: Block) -> Log:
    reader, lines = _Reader(), block.lines
    if lines[-1][0] == block.unended_line and re.search(r" : -?[0-9]+\.?[0-9]?$", lines[-1][1]):
        raise Unreadable(CUT_OFF, block.unended_line)
    is_blank = [not line.strip() for _, line in block.numbered]
    after_blank = {number for (number, _), blank in zip(block.numbered[1:], is_blank, strict=False) if blank}
    # clpeak prints a label before it measures, so a log that is still being written ends with one.
    for number, line in lines[:-1] if lines[-1][1].endswith(":") else lines:
        indent = len(line) - len(line.lstrip())
        reader.take(_Line(number, " ".join(line.split()), indent, number in after_blank))
    return replace(clpeak.log(reader.results), understood=reader.understood)


@dataclass(frozen=True)
class _Line:
    number: int
    text: str
    indent: int
    follows_blank: bool


@dataclass
class _Section:
    title: str
    unit: str | None  # None where each value has its own
    indent: int = 0
    metrics: set[str] = field(default_factory=set)
    has_gap: bool = False

    def holds(self, line: _Line) -> bool:
        """Where spaces were squeezed or cut, only the blank line at its end shows how far it goes."""
        return line.indent > self.indent or (line.indent == self.indent <= 1 and not self.has_gap)


@dataclass
class _Reader:
    results: list[Result] = field(default_factory=list)
    understood: set[int] = field(default_factory=set)
    facts: dict[str, str] = field(default_factory=dict)
    version: str = "1"
    models: Counter[str] = field(default_factory=Counter)
    ordinal: int = 0
    device_indent: int = 0
    section: _Section | None = None
    title: _Line | None = None  # a line that is the next section's title, if a value with its unit follows
    waiting: tuple[_Section, str] | None = None  # the last label, if other output stood in place of its value

    def take(self, line: _Line) -> None:
        text = line.text
        label, colon, value = _parts(text)
        if self.section and line.follows_blank:
            self.section.has_gap = True
        if early := _EARLY_BACKEND.fullmatch(text):
            self._note(line, "backend", None, early[1])
        elif fact := _FACT.fullmatch(text):
            self._note(line, fact[1].lower(), fact[2], fact[3].strip())
        elif (heading := _HEADING.fullmatch(text)) and conversion(heading[2]):
            # What stands before a title would give its results another name.
            self.section = _Section(heading[1], heading[2], line.indent) if text[0].isalnum() else None
            self.title = self.waiting = None
            self.understood.add(line.number)
        elif lack := re.match(r"no (half|double) precision support", text, re.I):
            self._add(line, _Section(f"{lack[1]} precision compute", "gflops"), "", text, "unsupported")
        elif colon and label.lower() == "kernel launch latency":
            self._value(line, _Section(label, "us"), "dispatch", re.sub(r"(?i) ?us$", "", value))
        elif self.waiting and re.fullmatch(r"[0-9]+\.[0-9]{2}", text):
            self.understood.add(self.results.pop().line or 0)
            self._add(line, *self.waiting, text)
        elif not self._take_result(line):
            self._take_other(line)

    def _take_result(self, line: _Line) -> bool:
        label, colon, value = _parts(line.text)
        status = _STATUS.fullmatch(line.text)
        has_unit = _WITH_UNIT.fullmatch(_bare(value))
        is_known = bool(colon) and _is_known(label)
        if self.title and (status or _STATUS.match(value) or has_unit):
            titled = _Section(self.title.text, None, self.title.indent, has_gap=line.follows_blank)
            if titled.holds(line) or is_known:
                self.section, self.title = titled, None
        if not (section := self.section) or (self.title and not section.unit) or (has_unit and section.unit):
            return False
        is_value = _STATUS.match(value) or (is_number(_bare(value)) if section.unit else has_unit)
        if status:
            self._add(line, section, "", status[2], status[1].lower())
        elif is_known:
            self._value(line, section, _LABELS.get(slug(label), slug(label)), value)
        elif colon and section.holds(line) and " :" in line.text and is_value:
            self._value(line, section, label, value)
        elif not section.metrics and re.fullmatch(r"cl\w+ ?\(-[0-9]+\)", line.text):
            self._add(line, section, "", line.text, "error")
        else:
            return False
        return True

    def _take_other(self, line: _Line) -> None:
        """A title of the newest versions has no unit, so only its words or its place tell it from other output."""
        if "device" not in self.facts or " :" in line.text:
            return
        is_flat = line.indent == self.device_indent <= 1
        is_in_place = line.follows_blank and (is_flat or line.indent == self.device_indent + 2)
        is_usual = _USUAL_TITLE.fullmatch(line.text) and (is_flat or line.indent == self.device_indent + 2)
        if is_in_place or (is_usual and not (self.title and _USUAL_TITLE.fullmatch(self.title.text))):
            self.title = line
            # Under a title whose unit is unknown, values must not go to the section before.
            self.section = None if _HEADING.fullmatch(line.text) and not is_flat else self.section

    def _note(self, line: _Line, name: str, index: str | None, value: str) -> None:
        if name == "platform" and not index and self._is_of_version_1(line):
            self.version = "1"
            self.facts.pop("backend", None)
        if name in ("backend", "platform", "device"):
            self.section = self.waiting = self.title = None
            for stale in ("device", "driver version", "compute units"):
                self.facts.pop(stale, None)
        if name in ("backend", "platform"):
            self.models.clear()  # A platform that comes again is a later run on the same cards.
        if name == "backend":
            self.version, self.facts["platform"], self.facts["opening"] = "2", value, line.text
        elif name == "device":
            self.ordinal, self.device_indent = int(index) if index else self.models[value], line.indent
            self.models[value] += 1
        self.facts["compute units" if name == "sms" else name] = value
        self.understood.add(line.number)

    def _is_of_version_1(self, platform: _Line) -> bool:
        """Whether a platform with no number opens a run of clpeak 1, and is not one of clpeak 2's."""
        if self.facts.get("backend", "").lower() != "opencl":
            return True
        return "device" in self.facts and not self.facts["opening"].startswith("=") and platform.indent == 0

    def _value(self, line: _Line, section: _Section, metric: str, value: str) -> None:
        if metric in section.metrics:
            raise Unreadable(f"{metric} comes twice under {excerpt(section.title)}: a heading is damaged", line.number)
        if clpeak.is_of_another_type(_test(section, metric), metric):
            raise Unreadable(
                f"{metric} does not belong under {excerpt(section.title)}: a heading is damaged", line.number
            )
        if status := _STATUS.fullmatch(value):
            self._add(line, section, metric, status[2], status[1].lower())
        elif value.startswith("not measurable"):
            self._add(line, section, metric, value, "unsupported")
        elif not section.unit:
            if not (scaled := _WITH_UNIT.fullmatch(_bare(value))):
                raise Unreadable(f"{excerpt(value)} is not a number with its unit", line.number)
            self._add(line, section, metric, scaled[1], unit=scaled[2])
        elif is_number(_bare(value)) or re.fullmatch(r"[-+]?[0-9]\S*|[0-9., ]+", _bare(value)):
            self._add(line, section, metric, _bare(value))
        else:
            self._add(line, section, metric, value, "error")
            self.waiting = section, metric

    def _add(self, line: _Line, section: _Section, metric: str, text: str, status: str = "ok", unit: str = "") -> None:
        card = self._card(line)
        if section.unit:
            result = clpeak.result(card, _test(section, metric), metric, section.unit, text, status, line.number)
        else:
            title, _, variant = section.title.removesuffix("]").partition(" [")
            test = _named(slug(title), _NEWEST_TITLES | _TITLES)
            result = clpeak.scaled_result(
                card, test, variant, metric, unit or _unit_of(test), text, status, line.number
            )
        self.results.append(replace(result, major_version=self.version if section.unit else _NEWEST))
        section.metrics.add(metric)
        self.waiting = None

    def _card(self, line: _Line) -> Device:
        facts = self.facts
        if not facts.get("device"):
            raise Unreadable("this result has no 'Device:' line above it", line.number)
        driver, units = _SYSTEM.sub("", facts.get("driver version", "")), facts.get("compute units", "")
        model = clpeak.device(facts["device"], facts.get("backend", "opencl"), facts.get("platform", ""), driver, units)
        return replace(model, ordinal=self.ordinal)


def _test(section: _Section, metric: str) -> str:
    """The name that clpeak's other formats give to a section."""
    title = slug(section.title)
    if title.startswith("cublaslt_gemm"):
        return "cublas-fp" if "flop" in (section.unit or "").lower() else "cublas-int"
    if metric.startswith(("wmma_", "coopmat_", "mfma_", "smfmac_")):
        return metric
    if metric and "_mma_" in title:
        return "wmma_fp16_f16" if metric == "fp16_f16acc" else f"wmma_{metric}"
    return _named(title, _TITLES)


def _named(title: str, tests: dict[str, str]) -> str:
    return next((test for start, test in tests.items() if title.startswith(start)), title)


def _unit_of(test: str) -> str:
    """For a test that was not run, and so shows none."""
    units = {"latency": "s", "bandwidth": "B/s", "int": "OPS"}
    return next((unit for word, unit in units.items() if word in test), "FLOPS")


def _parts(line: str) -> tuple[str, str, str]:
    """The label, the colon and the value. A label such as `int8 2:4` has a colon of its own."""
    found = re.fullmatch(r"((?:[0-9]:[0-9]|[^:])*):(.*)", line)
    return (found[1].strip(), ":", found[2].strip()) if found else (line, "", "")


def _is_known(label: str) -> bool:
    if clpeak.VECTOR.fullmatch(label.lower()) or label.lower().startswith(("enqueue", "memcpy")):
        return True
    return slug(label) in ("dispatch", "roundtrip", "h2d_pinned", "d2h_pinned", *_LABELS)


def _bare(value: str) -> str:
    """Without a remark, such as `(zero-copy)` or the change since a baseline."""
    return value.partition(" (")[0]


FORMAT = Printout(
    read,
    starts=rf"backend: ?({clpeak.BACKENDS})$|{_EARLY_BACKEND.pattern}",
    marks=rf"({clpeak.VECTOR.pattern}|enqueue[^:]+|kernel launch latency|roundtrip) ?: ?-?[0-9]+\.[0-9]"
    r"|[a-z][\w -]* (compute|bandwidth) \((gbps|gflops|giops|gops)\)$",
)
