"""What the CUDA samples' bandwidthTest prints, with or without --csv."""

import re
from dataclasses import dataclass, field

from peakflow.importers.parsing import Device, Log, Result, Unreadable, excerpt, measured, numbered_lines, require_whole

_DEVICE = re.compile(r"device ([0-9]{1,6}): (.+)", re.I)
_HEADING = re.compile(r"(host|device) to (host|device) bandwidth, ([0-9]{1,6}) device", re.I)
_CSV = re.compile(
    r"bandwidthtest-(h2d|d2h|d2d)([a-z-]*), bandwidth = (\S+) ([mg]b/s), time = \S+ s,"
    r" size = ([0-9]{1,18}) bytes, numdevsused = ([0-9]{1,6})"
)


def recognises(text: str) -> bool:
    return bool(re.search(r"(?i)bandwidthtest-[hd]2[hd]|to (host|device) bandwidth, [0-9]+ device", text))


@dataclass
class _Table:
    direction: str
    count: int
    memory: list[str] = field(default_factory=list)  # the words that describe it
    unit: str = ""


def read(text: str) -> Log:
    log = Log("bandwidthTest")
    devices: list[Device] = []
    table, listing, unended_line = None, False, text.count("\n") + 1
    for number, raw in numbered_lines(text):
        line = " ".join(raw.split())
        lower = line.lower().lstrip(".")  # Dots show progress, with no newline after them on some systems.
        if device := _DEVICE.fullmatch(line):
            devices = [*(devices if listing else []), Device(device[2], "cuda", "CUDA", int(device[1]))]
            table = None
        elif lower.startswith("bandwidthtest-"):
            if not (row := _CSV.match(lower)):
                raise Unreadable(f"{excerpt(line)} is damaged or cut off", number)
            log.results.append(_result(devices, _Table(row[1], int(row[6]), [row[2]], row[4]), row[5], row[3], number))
        elif heading := _HEADING.match(lower):
            table = _Table(f"{heading[1][0]}2{heading[2][0]}", int(heading[3]))
        elif table and ("memory transfers" in lower or "write-combined" in lower):
            table.memory.append(lower)
        elif table and (unit := re.search(r"bandwidth ?\(([mg]b/s)\)", lower)):
            table.unit = unit[1]
        elif table and (row := re.fullmatch(r"([0-9]{1,18})(?: (\S+))?", lower)):
            if number == unended_line:
                require_whole(lower, number)
            log.results.append(_result(devices, table, row[1], row[2] or "", number))
        elif lower.startswith("result ="):
            table = None
        listing = bool(device)
    return log


def _result(devices: list[Device], table: _Table, size: str, rate: str, line: int) -> Result:
    if not devices:
        raise Unreadable("this result has no 'Device N:' line above it", line)
    if not table.unit:
        raise Unreadable("this result has no 'Bandwidth(GB/s)' heading above it", line)
    axes, words = {"size": size}, " ".join(table.memory)
    if table.direction != "d2d":
        if "page" in words:
            axes |= {"memory": "pageable", "blocking": "true"}
        elif "pinned" in words:
            axes["memory"] = "write_combined" if "combined" in words else "pinned"
    device, benchmark = devices[0], f"transfer.{table.direction}"
    if table.count > 1:  # The tool adds up the rates of cards that it ran one after another.
        device = Device(" + ".join(each.device for each in devices), "cuda", "CUDA")
        benchmark = f"bandwidthtest.{table.direction}_sum"
    blank = Result(device, benchmark, axes, "MiB/s" if table.unit == "mb/s" else "GB/s")
    # It counts a copy within the device twice, as a read and a write.
    return measured(blank, rate, line, scale=0.5 if table.direction == "d2d" else 1)
