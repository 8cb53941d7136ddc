"""What nvbandwidth prints with --json."""

from peakflow.importers.formats.nvbandwidth import SMALL_BUFFER_NOTE, Row, Run
from peakflow.importers.parsing import Block, Document, Log, Result, Unreadable, member, parse_json


def read(block: Block) -> Log:
    document = member(parse_json(block), "nvbandwidth", dict)
    if "testcases" not in document and "error" in document:
        raise Unreadable(f"nvbandwidth ended with an error: {member(document, 'error', str)}")
    version, driver = (member(document, name, str, "") or None for name in ("version", "Driver Version"))
    run = Run(block.before, version, driver, has_small_buffer=SMALL_BUFFER_NOTE in block.text)
    results: list[Result] = []
    for device in member(document, "GPU Device list", list, []):
        run.add_device(str(device))
    cases = member(document, "testcases", list)
    widths = (len(row) for case in cases for row in member(case, "bandwidth_matrix", list, []) if isinstance(row, list))
    run.assume_devices(max(widths, default=1))
    for case in cases:
        name, status = member(case, "name", str), member(case, "status", str, "")
        matrix = member(case, "bandwidth_matrix", list, [])
        if matrix and "error" not in case:
            rows: list[Row] = [(None, [*map(str, row)] if isinstance(row, list) else []) for row in matrix]
            for description, part in _parts(name, member(case, "bandwidth_description", str, ""), rows):
                results += run.matrix(name, description, part)
        else:
            results += run.not_run(name, status.lower() == "waived", member(case, "error", str, status))
    return Log("nvbandwidth", results)


def _parts(case: str, description: str, rows: list[Row]) -> list[tuple[str, list[Row]]]:
    """A case between GPUs in both directions stacks three matrices, and keeps only the last one's description."""
    size = len(rows[0][1])
    if "Total" not in description or len(rows) != 3 * size:
        return [(description, rows)]
    way = "Read" if "_read_" in case else "Write"
    return [
        (description.replace("Total", part), rows[index * size : (index + 1) * size])
        for index, part in enumerate((f"{way}1", f"{way}2", "Total"))
    ]


FORMAT = Document(read, has=r'"nvbandwidth"\s*:\s*(\{|\n|$)')
