"""What the CUDA samples' bandwidthTest prints, with or without --csv."""

import re
from dataclasses import dataclass, replace

from peakflow.importers.parsing import (
    NOT_FINITE,
    Block,
    Device,
    Log,
    Printout,
    Result,
    Unreadable,
    excerpt,
    measured,
    require_whole,
)

_DEVICE = re.compile(r"device ([0-9]{1,6}): (.+)", re.I)
_HEADING = re.compile(r"(host|device) to (host|device) bandwidth, ([0-9]{1,6}) device", re.I)
_CSV = re.compile(
    r"bandwidthtest-(h2d|d2h|d2d)([a-z-]*), bandwidth = (\S+) ([mg]b/s), time = \S+ s,"
    r" size = ([0-9]{1,18}) bytes, numdevsused = ([0-9]{1,6})"
)
_RATE = re.compile(rf"[0-9]+[.,][0-9]|{NOT_FINITE}")
_OLD_BANNER = r"\[bandwidthtest(\.exe)?\]|(\S*[/\\])?bandwidthtest(\.exe)? starting"
# Its MB was 2^20 bytes at first. Then it took a second for 1,024 ms, until it went over to decimal GB.
_LATER_MB = 1_024_000 / 2**20


@dataclass
class _Table:
    direction: str
    count: int
    memory: list[str]  # the words that describe it
    unit: str = ""
    is_early: bool = True  # of the releases that have no line "PINNED Memory Transfers"
    heading: str = ""  # its end, where those releases name the memory
    last_size: int = 0


def read(block: Block) -> Log:
    log = Log("bandwidthTest")
    devices: list[Device] = []
    table, is_listing, is_early = None, False, False
    for number, raw in block.lines:
        line = " ".join(raw.split())
        lower = line.lower().lstrip(". ")  # Dots show progress, with no newline after them on some systems.
        if device := _DEVICE.fullmatch(line):
            goes_on = is_listing and int(device[1]) > int(devices[-1].ordinal)
            devices = [*(devices if goes_on else []), Device(device[2], "cuda", "CUDA", int(device[1]))]
            table, is_listing = None, True
        elif re.match(_OLD_BANNER, lower):
            is_early = True
        elif lower.startswith("bandwidthtest-"):
            if not (row := _CSV.match(lower)):
                raise Unreadable(f"{excerpt(line)} is damaged or cut off", number)
            one_row = _Table(row[1], int(row[6]), [row[2]], row[4], is_early)
            log.results.append(_result(devices, one_row, row[5], row[3], number))
            is_listing = False
        elif heading := _HEADING.match(lower):
            table = _Table(f"{heading[1][0]}2{heading[2][0]}", int(heading[3]), [], heading=lower[heading.end() :])
            log.understood.add(number)
            is_listing = False
        elif table and not table.unit and _read_title(table, lower):
            log.understood.add(number)
        elif table and (row := re.fullmatch(r"([0-9]{1,18})(?: (\S+))?", lower)):
            if number == block.unended_line:
                require_whole(lower, number)
            # Sizes rise, and a rate has one decimal. Other output may have two numbers in a line too.
            if not table.last_size or (int(row[1]) > table.last_size and _RATE.fullmatch(row[2] or "")):
                log.results.append(_result(devices, table, row[1], row[2] or "", number))
                table.last_size = int(row[1])
        elif lower.startswith(("result =", "[bandwidthtest] test results")):
            table = None
    return log


def _read_title(table: _Table, line: str) -> bool:
    """Whether it is one of the lines between a table's heading and its rows."""
    if is_memory := "memory transfers" in line or "write-combined" in line:
        table.memory.append(line)
        table.is_early &= "memory transfers" not in line
    if unit := re.search(r"bandwidth ?\(([mg]b/s)\)", line):
        table.unit = unit[1]
    return is_memory or bool(unit)


def _result(devices: list[Device], table: _Table, size: str, rate: str, line: int) -> Result:
    if not devices:
        raise Unreadable("this result has no 'Device N:' line above it", line)
    if not table.unit:
        raise Unreadable("this result has no 'Bandwidth(GB/s)' heading above it", line)
    device, benchmark = devices[0], f"transfer.{table.direction}"
    if table.count > 1:  # The tool adds up the rates of cards that it ran one after another.
        device = Device(" + ".join(each.device for each in devices), "cuda", "CUDA")
        benchmark = f"bandwidthtest.{table.direction}_sum"
    is_mb, scale = table.unit == "mb/s", 1.0
    if table.direction == "d2d":
        scale = 0.5  # It counts a copy within the device twice, as a read and a write.

    def read_as(words: list[str], factor: float) -> Result:
        axes = {"size": size} | ({} if table.direction == "d2d" else _memory(" ".join(words)))
        return measured(Result(device, benchmark, axes, "MiB/s" if is_mb else "GB/s"), rate, line, scale * factor)

    result = read_as([table.heading, *table.memory], _LATER_MB if is_mb and not table.is_early else 1)
    return replace(result, formerly=read_as(table.memory, 1)) if is_mb else result


def _memory(words: str) -> dict[str, str]:
    if "page" in words:
        return {"memory": "pageable", "blocking": "true"}
    return {"memory": "write_combined" if "combined" in words else "pinned"} if "pinned" in words else {}


FORMAT = Printout(
    read,
    starts=rf"\[cuda bandwidth test\]|(?!.*test results)({_OLD_BANNER})",
    marks=rf"[. ]*(bandwidthtest-[hd]2[hd]|{_HEADING.pattern}|transfer size \(bytes\) bandwidth)",
)
