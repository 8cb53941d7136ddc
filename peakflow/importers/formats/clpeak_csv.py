"""The CSV of clpeak 2."""

from collections.abc import Iterator

from peakflow.importers.delimited import find_header, records
from peakflow.importers.formats import clpeak
from peakflow.importers.parsing import Block, Log, Printout

_COLUMNS = {"format_version", "backend", "device", "test", "metric", "unit", "value"}


def read(block: Block) -> Log:
    if not (header := find_header(block.text, _COLUMNS)):
        return Log("clpeak")
    kept = dict(_own_lines(block, header.separator))
    # With empty lines in place of all others, a record's line is that of the file.
    first, last = min(kept), max(kept)
    lines = (kept.get(number, "\n") for number in range(first, last + 1))
    entries = []
    for line, cells in records(lines, header, block.unended_line, first_line=first):
        if "".join(cells).strip():
            entry = dict(zip(header.names, map(str.strip, cells), strict=True))
            clpeak.require_format(entry["format_version"], line=line)
            if header.separator == ";":  # A spreadsheet saves so where the comma is the decimal mark.
                entry["value"] = entry["value"].replace(",", ".")
            entries.append((line, entry))
    return clpeak.log(clpeak.from_entries(entries), "2")


def _own_lines(block: Block, separator: str) -> Iterator[tuple[int, str]]:
    """Other output has few separators, and does not begin as a row does. A quoted cell may span lines."""
    starts, is_quoted = (f"2{separator}", f'"2"{separator}'), False
    for number, line in block.numbered:
        if is_quoted or line.count(separator) >= len(_COLUMNS) - 1 or line.startswith(starts):
            is_quoted ^= line.count('"') % 2 == 1
            yield number, f"{line}\n"


FORMAT = Printout(
    read,
    starts=r'(?=.*backend)[# ]*("?\w+"?([,;|]| (?!\|)))*"?format_version"?([,; |]|$)',
    marks=rf'"?2"?[,; |]"?({clpeak.BACKENDS})"?[,; |]',
)
