"""What nvbandwidth prints."""

import re
from collections.abc import Iterator

from peakflow.importers.formats.nvbandwidth import SMALL_BUFFER_NOTE, Row, Run
from peakflow.importers.parsing import Log, Result, Unreadable, numbered_lines

Lines = list[tuple[int, str]]

_CASE = re.compile(r"(running|waiving) (\w+_\w+)\.", re.I)


def recognises(text: str) -> bool:
    return bool(re.search(r"(?im)^[ \t]*(nvbandwidth version:|running \w+_(ce|sm|copy)\.)", text))


def read(text: str) -> Log:
    run = Run()
    cases: list[tuple[Run, str, Lines]] = []
    before = previous = ""
    for number, raw in numbered_lines(text):
        line = " ".join(raw.split())
        name, _, value = line.partition(": ")
        if name.lower() == "nvbandwidth version":
            run = Run(value)
        elif SMALL_BUFFER_NOTE in line:
            run.has_small_buffer = True
        elif name.lower() == "driver version":
            run.driver = value
        elif re.fullmatch(r"device [0-9]+", name, re.I):
            # Since 0.8 the host's name has a line of its own, between the versions and the devices.
            if before.lower().startswith("driver version") and re.fullmatch(r"[\w.-]+", previous):
                run.host = previous
            run.add_device(line[len("device ") :], number)
        elif case := _CASE.fullmatch(line):
            cases.append((run, case[2].lower(), [(number, line)]))
        elif cases and cases[-1][0] is run:
            cases[-1][2].append((number, line))
        before, previous = previous, line
    if cases and len(cases[-1][2]) == 1 and cases[-1][2][0][1].lower().startswith("running"):
        cases.pop()  # It is still running.
    return Log("nvbandwidth", [result for case in cases for result in _results(*case)])


def _results(run: Run, case: str, lines: Lines) -> Iterator[Result]:
    if not run.devices:
        raise Unreadable("this test has no 'Device N:' line above it", lines[0][0])
    matrices: list[tuple[str, list[Row]]] = []
    rows: list[Row] | None = None
    for number, line in lines:
        if "(column)" in line.lower():
            matrices.append((line, rows := []))
        elif line.upper().startswith("SUM"):
            rows = None
        elif rows is not None and line[0].isdecimal():
            rows.append((number, line.split()))
    if rows is not None:
        raise Unreadable(f"the matrix of {case} is cut off: it has no SUM line", lines[-1][0])
    for description, rows in matrices:
        # The first row and the first column hold the devices' numbers.
        yield from run.matrix(case, description, [(number, cells[1:]) for number, cells in rows[1:]])
    if not matrices:
        waived = any(line.lower().startswith("waiv") for _, line in lines)
        yield from run.not_run(case, waived, lines[1][1] if len(lines) > 1 else "")
