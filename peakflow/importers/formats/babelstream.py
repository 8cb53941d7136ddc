"""What BabelStream, once named GPU-STREAM, prints with or without --csv."""

import math
import re
from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from typing import NamedTuple

from peakflow.importers.delimited import column_name
from peakflow.importers.foreign_units import conversion
from peakflow.importers.parsing import (
    Block,
    Device,
    Log,
    Printout,
    Result,
    Unreadable,
    excerpt,
    is_number,
    measured,
    not_measured,
    require_whole,
)
from peakflow.lake.schema import UNNAMED_DEVICE, Status

_USUAL_KERNELS = ("copy", "mul", "add", "triad", "dot")
_KERNELS = (*_USUAL_KERNELS, "nstream")
_PRECISIONS = {"float": "fp32", "real32": "fp32", "4": "fp32", "double": "fp64", "real64": "fp64", "8": "fp64"}
_ELEMENT_BYTES = {"fp32": 4, "fp64": 8}
_TEXT_COLUMNS = ("function", "per_sec", "min_runtime", "max_runtime", "avg_runtime")

_BANNER = re.compile(r"(babelstream|gpu-stream)( fortran)?", re.I)
_SETTING = re.compile(
    r"(version|implementation|precision|array size|number of elements|memory|(?:cuda )?driver): ?(.+)", re.I
)
_DEVICE = re.compile(r"Using (?:\w+ )?(?P<api>\w+) device:? (?P<name>.+?)(?: \(CuDevice\(.*)?")
_NUMBERED_DEVICE = re.compile(r'(?P<api>\w+) Device (?P<ordinal>[0-9]{1,6}): "(?P<name>[^"]+)".*')
_HEADING = re.compile(r"function (\S+) min ?\(sec\) max average", re.I)
_CSV_HEADING = re.compile(r"(?=.*\bnum.times\b)(?=.*\bsizeof\b)(?=.*\bfunction\b).*?([kmgt]i?b)(ytes)?.per.sec.*", re.I)
_KERNEL = f'"?({"|".join(_KERNELS).title()})"?'
_LIKE_ROW = re.compile(
    rf"^{_KERNEL}([ ,;]+\S*[0-9][.,]|$)|\b{_KERNEL}([ ,;]+[0-9][^ ,;]*){{4}}"
    r"|[0-9]\.[0-9]{3}( [0-9]+\.[0-9]{5}){3}$"
)
_TRIAD_ONLY = re.compile(r"bandwidth \((\S+)\): ?(.*)", re.I)
_INVALID = re.compile(r"(validation failed on|failed validation of) ", re.I)
_SETTING_UP = re.compile(r"phase,n_elements,|(Init|Read)(: .* s \(=|,[0-9]+,[48],)")
_ERROR = re.compile(r"what\(\):|\berror\b|segmentation fault|\baborted\b|\bkilled\b|out of memory", re.I)


class _Rate(NamedTuple):
    kernel: str
    text: str
    unit: str
    line: int


@dataclass
class _Run:
    line: int
    settings: dict[str, str] = field(default_factory=dict)
    device: dict[str, str] = field(default_factory=dict)
    kernels: tuple[str, ...] = _USUAL_KERNELS
    is_isolated: bool = False  # It timed many launches of one kernel as a whole, and not the best of them.
    unit: str = ""  # of the table that is being read
    columns: list[str] = field(default_factory=list)  # if that table is CSV
    separator: str = " "
    rates: list[_Rate] = field(default_factory=list)
    invalid: str = ""
    error: str = ""


def read(block: Block) -> Log:
    runs, unended_line = [_Run(block.line_in_file(1))], block.unended_line
    late = ""  # a failed validation below a table: that table's, unless another follows with no banner between
    understood: set[int] = set()
    for number, raw in block.lines:
        line, run = " ".join(raw.split()), runs[-1]
        device = _DEVICE.fullmatch(line) or _NUMBERED_DEVICE.fullmatch(line)
        heading = _HEADING.fullmatch(line) or _CSV_HEADING.fullmatch(line)
        if device or heading or _SETTING_UP.match(line) or _INVALID.search(line):
            understood.add(number)
        if _BANNER.fullmatch(line) or (run.rates and (device or heading)):
            run.invalid = run.invalid or ("" if heading else late)
            runs.append(run := _Run(number, invalid=late if heading else ""))
            late = ""
        if device:
            run.device = device.groupdict()
        elif heading and heading.re is _HEADING:
            run.unit, run.columns, run.separator = heading[1], [], " "
        elif heading:
            run.unit = f"{heading[1].upper().replace('I', 'i')}/s"
            run.separator = next((mark for mark in ",;" if mark in line), " ")
            run.columns = [column_name(cell) for cell in _cells(line, run.separator)]
            run.is_isolated = "min_runtime" not in run.columns
        elif _INVALID.search(line):
            late = (late or line) if run.rates else ""
            run.invalid = run.invalid or ("" if run.rates else line)
        elif triad := _TRIAD_ONLY.fullmatch(line):
            if number == unended_line:
                require_whole(triad[2][:-2], number)  # It has three decimals.
            run.rates.append(_Rate("triad", triad[2], triad[1], number))
            run.is_isolated = True
        elif not _read_row(run, line, number) and not run.rates:
            _read_setting(run, line)
    runs[-1].invalid = runs[-1].invalid or late
    if block.is_last and runs[-1].settings and not (runs[-1].rates or runs[-1].invalid or runs[-1].error):
        raise Unreadable("this run of BabelStream ends before its results, with no error", runs[-1].line)
    if stray := next((run for run in runs if run.invalid and not (run.rates or _has_begun(run))), None):
        raise Unreadable(f"{excerpt(stray.invalid)} is of no run: log both streams with 2>&1", stray.line)
    # What precedes the first banner is no run, unless it has a table.
    results = [one for run in runs if run.rates or _has_begun(run) for one in _results(run)]
    return Log("babelstream", results, understood)


def _has_begun(run: _Run) -> bool:
    return run.settings.keys() >= {"precision", "array size"}


def _read_setting(run: _Run, line: str) -> None:
    if setting := _SETTING.fullmatch(line):
        run.settings.setdefault(setting[1].lower().removeprefix("cuda "), setting[2])
    elif re.match(r"Running .*[0-9]+ times", line):
        words = line.lower().split()
        run.kernels = tuple(word for word in words if word in _KERNELS) or _USUAL_KERNELS
        run.is_isolated = "isolated" in words or line.startswith("Running triad")
    elif _ERROR.search(line):
        run.error = run.error or line


def _cells(line: str, separator: str) -> list[str]:
    return [cell.strip('" ') for cell in line.split(separator)]


def _read_row(run: _Run, line: str, number: int) -> bool:
    """False for a line that does not look like a result."""
    # A rate of 10 TB/s fills its column, and touches the next.
    cells = _cells(re.sub(r"(?<=[0-9]{8}\.[0-9]{3})(?=[0-9]\.)", " ", line), run.separator)
    is_like_csv_row = run.separator != " " and len(cells) >= len(run.columns) and sum(map(is_number, cells)) >= 4
    if not (is_like_csv_row or _LIKE_ROW.search(line)):
        return False
    if not run.unit:
        raise Unreadable("this result has no 'Function' heading above it", number)
    columns = run.columns or _TEXT_COLUMNS
    named = dict(zip(columns, cells, strict=False))
    kernel, rate = named.get("function", "").lower(), next((named[x] for x in named if x.endswith("per_sec")), "")
    if len(cells) != len(columns) or not re.fullmatch("[a-z]+", kernel) or not is_number(rate):
        raise Unreadable(f"{excerpt(line)} is damaged or cut off", number)
    if any(one.kernel == kernel for one in run.rates):
        raise Unreadable(f"{kernel} comes twice in one table: give each process a file of its own", number)
    for column, setting in (("n_elements", "number of elements"), ("sizeof", "precision")) if run.columns else ():
        if not (whole := re.fullmatch(r"([0-9]{1,18})(\.0)?", named.get(column, ""))):
            raise Unreadable(f"{column} is not a whole number in {excerpt(line)}", number)
        run.settings[setting] = whole[1]
    run.rates.append(_Rate(kernel, rate, run.unit, number))
    return True


def _results(run: _Run) -> Iterator[Result]:
    device, axes = _device(run), _axes(run)
    for kernel, text, unit, line in run.rates:
        result = measured(Result(device, f"babelstream.{kernel}", axes, unit), text, line)
        yield replace(result, status=Status.WRONG, reason=run.invalid) if run.invalid else result
    for kernel in () if run.rates else run.kernels:
        blank = Result(device, f"babelstream.{kernel}", axes, "GB/s")
        status = Status.WRONG if run.invalid else Status.FAILED
        yield not_measured(blank, status, run.invalid or run.error or "the run ends before its results")


def _device(run: _Run) -> Device:
    implementation = run.settings.get("implementation") or run.device.get("api", "unstated")
    return Device(
        run.device.get("name", UNNAMED_DEVICE),
        re.split(r"[ ;]", implementation)[0].lower(),
        implementation,
        int(run.device.get("ordinal", 0)),
        run.settings.get("driver"),
        source_version=run.settings.get("version"),
    )


def _axes(run: _Run) -> dict[str, str]:
    axes = {}
    if stated := run.settings.get("precision"):
        axes["precision"] = _PRECISIONS.get(stated.lower(), stated)
    count = run.settings.get("number of elements", "")
    if re.fullmatch(r"[0-9]{1,18}", count) and axes.get("precision") in _ELEMENT_BYTES:
        axes["size"] = str(int(count) * _ELEMENT_BYTES[axes["precision"]])
    elif "array size" in run.settings:
        axes["size"] = str(_array_bytes(run))
    if (memory := run.settings.get("memory", "").lower()) in ("managed", "pagefault"):
        axes["memory"] = memory
    return axes | ({"order": "isolated"} if run.is_isolated else {})


def _array_bytes(run: _Run) -> int:
    """The size is printed rounded. Where a power of two rounds to it, it is that, as the default is."""
    text = run.settings["array size"]
    size = re.match(r"([0-9]{1,15}\.[0-9]) ?([KMGT]i?B)", text)
    if not size or not (unit := conversion(f"{size[2]}/s")):
        raise Unreadable(f"the array size {excerpt(text)} of this run is not understood", run.line)
    is_binary = run.settings.get("version", "").startswith(("0.", "1."))  # These call a MiB an MB.
    scale = 2**20 if is_binary else round(unit[1] * 1e9)
    printed = round(float(size[1]) * scale)
    power: int = 2 ** round(math.log2(max(printed, 1)))
    return power if abs(power - printed) <= scale / 20 else printed


FORMAT = Printout(
    read,
    starts=f"{_BANNER.pattern}$",
    marks=rf"{_HEADING.pattern}$|{_CSV_HEADING.pattern}|{_KERNEL}([ ,;]+[0-9][^ ,;]*){{4}}"
    # With --csv there is no banner, and these come before the heading.
    rf"|{_INVALID.pattern}(sum|[abc])\b|phase,n_elements,",
)
