"""What nvbandwidth prints."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, field

from peakflow.importers.formats.nvbandwidth import SMALL_BUFFER_NOTE, Row, Run
from peakflow.importers.parsing import Block, Log, Printout, Result, Unreadable

_CASE = re.compile(r"(running|waiving) (\w+_\w+)\.", re.I)
_DESCRIPTION = re.compile(
    r"(?i).*\(column\).*|.*\b(ce|sm|tma|fabric|multicast|latency)\b.*\((gb/s|ns)\).*|bisect .* bw"
)
_ROW = re.compile(r"[0-9]+( ?-> ?[0-9]+)?( ([-+]?[0-9]\S*|n/a|-?nan|inf))*", re.I)
_SUM = r"(sum|&&&& perf) \w+_\w+ "


@dataclass
class _Matrix:
    description: str
    rows: list[Row] = field(default_factory=list)  # The first row and the first column hold the devices' numbers.
    is_whole: bool = False

    @property
    def cells(self) -> list[object]:
        return [cells for _, cells in self.rows]

    def end(self, line: int) -> None:
        """One row that is left of a matrix of pairs must not pass for a row of single GPUs."""
        columns = self.rows[0][1] if self.rows else []
        least = len(columns) if "gpu(row" in self.description.lower() else 1
        if len(self.rows) <= least or not all(map(str.isdecimal, columns)):
            raise Unreadable("a row of this matrix is missing or damaged", line)
        self.is_whole = True


@dataclass
class _Case:
    run: Run
    name: str
    is_waived: bool
    last_line: int
    matrices: list[_Matrix] = field(default_factory=list)
    message: str = ""  # the first line that is no part of a matrix

    def take(self, number: int, line: str) -> bool:
        """Whether the line is part of a matrix."""
        self.last_line = number
        matrix = self.matrices[-1] if self.matrices and not self.matrices[-1].is_whole else None
        if _DESCRIPTION.fullmatch(line):
            self.matrices.append(_Matrix(line))
        elif matrix and re.match(_SUM, f"{line} ", re.I):
            if (len(self.matrices) > 1 or self.is_waived or self.message) and self.name not in line.lower():
                raise Unreadable(f"this matrix is not one of {self.name}: its 'Running' line is damaged", number)
            matrix.end(number)
        elif matrix and _ROW.fullmatch(line):
            matrix.rows.append((number, re.sub(r" ?-> ?", "->", line).split()))
        else:
            # Later lines may be about the next case, which has no 'Running' line if it is waived.
            self.is_waived |= not self.message and line.lower().startswith("waiv")
            self.message = self.message or line
            return False
        return True


def read(block: Block) -> Log:
    log, run = Log("nvbandwidth"), Run(block.before)
    cases: list[_Case] = []
    for number, raw in block.lines:
        line = " ".join(raw.split())
        name, _, value = line.partition(": ")
        if name.lower() == "nvbandwidth version":
            run.version = value
        elif SMALL_BUFFER_NOTE in line:
            run.has_small_buffer = True
        elif re.fullmatch(r"driver version|device [0-9]+|process [0-9]+ \(.+\)", name, re.I):
            if cases and cases[-1].run is run:  # An excerpt of another run, or another program's list.
                run = Run([])
            if name.lower() == "driver version":
                run.driver = value
            else:
                run.add_device(line, number)
        elif case := _CASE.fullmatch(line):
            run = run if run.devices or not cases else cases[-1].run
            cases.append(_Case(run, case[2].lower(), case[1].lower() == "waiving", number))
            log.understood.add(number)
        elif cases:
            log.understood.update([number] if cases[-1].take(number, line) else [])
        elif run.driver and not run.devices and re.fullmatch(r"\w[\w.-]*", line):
            run.host = line  # Since 0.8 it has a line of its own, between the versions and the devices.
    if cases and not (cases[-1].matrices or cases[-1].message or cases[-1].is_waived):
        cases.pop()  # It is still running.
    log.results.extend(_results(cases))
    return log


def _results(cases: list[_Case]) -> Iterator[Result]:
    width = max((len(one.rows[0][1]) for case in cases for one in case.matrices if one.rows), default=1)
    earlier: dict[tuple[str, str], _Matrix] = {}
    for case in cases:
        case.run.assume_devices(width)
        for matrix in case.matrices:
            if matrix.is_whole:
                earlier[case.name, matrix.description] = matrix
                rows = [(number, cells[1:]) for number, cells in matrix.rows[1:]]
                yield from case.run.matrix(case.name, matrix.description, rows)
            # Notes may quote a matrix that the run has printed whole.
            elif matrix.cells != earlier.get((case.name, matrix.description), _Matrix("")).cells or not matrix.rows:
                raise Unreadable(f"the matrix of {case.name} is cut off: it has no SUM line", case.last_line)
        if not case.matrices:
            yield from case.run.not_run(case.name, case.is_waived, case.message)


FORMAT = Printout(read, starts="nvbandwidth version:", marks=rf"running \w+_(ce|sm|tma|copy)\.$|{_SUM}[0-9]")
