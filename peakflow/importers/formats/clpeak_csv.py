"""The CSV of clpeak 2."""

import io

from peakflow.importers.delimited import find_header, records
from peakflow.importers.formats import clpeak
from peakflow.importers.parsing import Log

_COLUMNS = {"format_version", "backend", "device", "test", "metric", "unit", "value"}


def recognises(text: str) -> bool:
    return "format_version" in text.lower() and bool(find_header(text, _COLUMNS))


def read(text: str) -> Log:
    header = find_header(text, _COLUMNS)
    assert header
    names = header.names
    runs: list[list[tuple[int | None, dict[str, str]]]] = [[]]
    for line, cells in records(io.StringIO(text), header, text.count("\n") + 1):
        if cells == header.cells:  # Another run's file was appended.
            runs.append([])
        elif "".join(cells).strip():
            entry = dict(zip(names, map(str.strip, cells), strict=True))
            clpeak.require_format_2(entry["format_version"], line)
            if header.separator == ";":  # A spreadsheet saves so where the comma is the decimal mark.
                entry["value"] = entry["value"].replace(",", ".")
            runs[-1].append((line, entry))
    return clpeak.log("2", [result for run in runs for result in clpeak.from_entries(run)])
