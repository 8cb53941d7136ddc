"""The CSV of oclBandwidthTest."""

import csv
import re
from dataclasses import replace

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
    require_whole,
)

_ROW = re.compile(r'(?i)([,;\t]) *"?(?:pageable|pinned)"? *\1 *"?\w+"? *\1 *"?[hd]to[hd]"? *\1')
_BENCHMARKS = {"htod": "transfer.h2d", "dtoh": "transfer.d2h"}


def read(block: Block) -> Log:
    first = _ROW.search(block.text)
    separator, log = first[1] if first else ",", Log("oclBandwidthTest")
    for number, line in block.lines:
        cells = next(csv.reader([line], delimiter=separator))
        while cells and not cells[-1].strip():
            cells.pop()
        # Other output does not begin with a device's number and a platform's name.
        is_numbered = len(cells) > 1 and cells[0].strip().isdecimal()
        if _ROW.search(line) or (is_numbered and not is_number(cells[1].strip())):
            log.results.append(_result(cells, separator, number))
            if number == block.unended_line and line[-1].isdecimal():
                require_whole(cells[-1].replace(",", "."), number)
    return log


def _result(cells: list[str], separator: str, line: int) -> Result:
    if len(cells) < 9:
        raise Unreadable(f"{len(cells)} cells, where oclBandwidthTest writes 9", line)
    index, platform = cells[0].strip(), cells[1].strip()
    name = separator.join(cells[2:-6]).strip()  # Names are not quoted, and some hold a comma.
    size, memory, access, direction, seconds, rate = (cell.strip().lower() for cell in cells[-6:])
    if separator == ";":
        seconds, rate = seconds.replace(",", "."), rate.replace(",", ".")
    for what, text, pattern in (
        ("a device's number", index, "[0-9]{1,6}"),
        ("a direction", direction, "|".join(_BENCHMARKS)),
        ("pageable or pinned", memory, "pageable|pinned"),
        ("a size in bytes", size, "[1-9][0-9]{0,17}"),
        ("a time", seconds, r"[0-9]{0,9}\.?[0-9]{1,20}(e[-+]?[0-9]{1,2})?"),
    ):
        if not re.fullmatch(pattern, text):
            raise Unreadable(f"{excerpt(text)} is not {what}", line)
    axes = {"memory": memory, "access": access, "size": size}
    blank = Result(Device(name, "opencl", platform, int(index)), _BENCHMARKS[direction], axes, "MiB/s")
    result = measured(blank, rate, line)
    # The time, less its rounding, tells whether one map served many copies. Ours maps for each.
    least_bytes = (result.number or 0) * 1e9 * (float(seconds) - 0.0005)
    if access == "mapped" and least_bytes > 1.5 * int(size):
        return replace(result, axes=axes | {"map": "once"})
    return result


FORMAT = Printout(
    read,
    starts=r'"?device"?[,; ]+"?platform name\b',
    marks=r'"?[0-9]+"?[,; ].*[,; "](pageable|pinned)[,; "]+\w+[,; "]+[hd]to[hd][,; "]',
)
