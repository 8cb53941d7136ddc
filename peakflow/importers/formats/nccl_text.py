"""What the programs of nccl-tests print, and those of AMD's rccl-tests."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, field

from peakflow.importers.formats.nccl import PROGRAM, SOURCE, Rank, Row, Run, Timing, library_name
from peakflow.importers.formats.nccl_collective import collective_of
from peakflow.importers.parsing import Block, Log, Printout, Result, Unreadable, excerpt, is_number

# The lines that come before a run's ranks, in their order. Each version prints some of them.
_OPENINGS = ("# nccl-tests version", "# Collective test starting", "# nThread", "# NCCL Tests compiled", "# Using dev")
_RANK = re.compile(r"# ?Rank ([0-9]{1,9})(?: Group (\S+))?(?: Pid \S+)? on (\S+) device (\S+) \[(\S+)\] (.+)")
_HEADING = re.compile(r"# ?(size count|bytes N) type .*busbw.*")
_ROW = re.compile(r"[0-9]{1,18} [0-9]{1,18} [a-z]\w*( .*)?")
_WHOLE_ROW = r"[0-9]+ [0-9]+ [a-z]\w*( \S+){0,2}( [0-9.]+( [0-9]+\.[0-9]+){2} \S+){2}"
_LIBRARY = re.compile(r"(?:[NR]CCL version ?:? |nccl-library=)([0-9][0-9.]{0,20})")
_OPTIONS = {"graph": re.compile(r"graph: ([0-9]+)"), "aggregated": re.compile(r"agg iters: ([0-9]+)")}
_DEBUG = re.compile(r":[0-9]+:[0-9]+ \[-?[0-9]+\] (\S+ ){0,2}NCCL (INFO|WARN|TRACE|CALL)\b")
_FAILURE = re.compile(
    r"Test (\w+ )?(failure|timeout)|NCCL failure|Cuda failure|srun: error: \S+ tasks? |mpirun noticed that process"
)
_CHECKS = ("#wrong", "error", "res")
# Before 2.13 the check gave the largest difference. For each other rank, this much is rounding.
_ROUNDING = {"half": 1e-2, "bfloat16": 1e-2, "float": 1e-5, "double": 1e-12}


def read(block: Block) -> Log:
    reader = _Reader(block.unended_line)
    for line in block.before:
        reader.take_from_above(line)
    for number, line in block.lines:
        reader.take(" ".join(line.split()), number)
    return Log(SOURCE, [*reader.results, *reader.end_run()], reader.understood)


@dataclass
class _Reader:
    unended_line: int
    results: list[Result] = field(default_factory=list)
    understood: set[int] = field(default_factory=set)
    run: Run = field(default_factory=Run)
    opening: int = -1  # the run's last line of `_OPENINGS`
    hosts: set[str] = field(default_factory=set)
    columns: list[str] = field(default_factory=list)
    has_ended: bool = False
    cells: list[str] = field(default_factory=list)  # of a row that other output has interrupted
    row_line: int = 0
    mentioned: set[str] = field(default_factory=set)  # the programs named since the last run began
    run_mentioned: set[str] = field(default_factory=set)

    def take_from_above(self, line: str) -> None:
        """The command may name the program, and the libraries print their versions before it does."""
        if library := _LIBRARY.search(line):
            self.run.library = library_name(library[1])
        if not line.startswith("# Collective test concluded"):
            self.mentioned.update(PROGRAM.findall(line))
        self.run.is_amd |= line.startswith("rccl-tests")

    def take(self, line: str, number: int) -> None:
        if library := _LIBRARY.search(line):
            self._open(line, number)
            self.run.library = self.run.library or library_name(library[1])
            if line.startswith("#"):
                return
        if debug := _DEBUG.search(line):
            line = self._without_host(line[: debug.start()])
            self.understood.add(number)
        elif (failure := _FAILURE.search(line)) and self.run.line and not self.has_ended:
            self.run.error = self.run.error or line[failure.start() :]
            line = self._without_host(re.sub(r"( pid [0-9]+)?: $", "", line[: failure.start()]))
        elif library:
            line = line[: library.start()]
        if line.startswith("#"):
            self._comment(line, number)
            self.understood.add(number)
        elif _ROW.fullmatch(line := line.strip()) or (self.cells and self._continues_row(line)):
            self._add_cells(line, number)
        elif self.columns and not self.has_ended and sum(map(is_number, line.split())) >= 6:
            raise Unreadable(f"{excerpt(line)} is not understood as a row of this table", number)
        else:
            self.mentioned.update(PROGRAM.findall(line))
            self.run.is_amd |= line.startswith("rccl-tests")

    def end_run(self) -> Iterator[Result]:
        run = self.run
        if self.cells and not run.error:
            raise Unreadable(f"{excerpt(' '.join(self.cells))} is damaged or cut off", self.row_line)
        if self.cells:
            run.rows.append(self._row())
        # A run that never got as far as its ranks says nothing of any device.
        if run.rows or (run.error and run.ranks):
            run.program = run.program or collective_of(run, self.columns, self.run_mentioned)
            run.is_amd |= any(re.search(r"AMD|Instinct|Radeon", rank.model) for rank in run.ranks)
            yield from run.results()

    def _open(self, line: str, number: int) -> None:
        """Begins the next run, if this line belongs to its opening."""
        opening = next((index for index, start in enumerate(_OPENINGS) if line.startswith(start)), None)
        if opening is None:
            return
        if opening <= self.opening or self.columns or self.run.ranks:
            self.results += self.end_run()
            self.run, self.columns, self.cells, self.has_ended = Run(), [], [], False
        if not self.run.line:
            self.run.line, self.run_mentioned, self.mentioned = number, self.mentioned, set()
        self.opening = opening

    def _comment(self, line: str, number: int) -> None:
        self._open(line, number)
        run = self.run
        if line.startswith("# Collective test starting"):
            run.program = next(iter(PROGRAM.findall(line)), None)
        elif line.startswith("# nThread"):
            run.options = {name: found[1] for name, option in _OPTIONS.items() if (found := option.search(line))}
        elif re.match(r"# ?Rank [0-9]", line):
            if not (rank := _RANK.fullmatch(line)):
                raise Unreadable(f"{excerpt(line)} does not name a rank's host and GPU", number)
            if int(rank[1]) != len(run.ranks):
                cause = f"rank {len(run.ranks)} should be next: lines are missing, or several runs wrote at once"
                raise Unreadable(cause, number)
            run.ranks.append(Rank(*rank.groups("")[1:]))
            self.hosts.add(rank[3])
        elif _HEADING.fullmatch(line):
            self.columns = line[1:].split()
        elif "Out of bounds values" in line:
            run.failed_check, self.has_ended = "FAILED" in line, True
        elif not line.startswith("# Collective test concluded"):
            self.mentioned.update(PROGRAM.findall(line))

    def _without_host(self, text: str) -> str:
        """NCCL's messages begin with the host's name, and may follow a row's last cell with no space."""
        word = text.rpartition(" ")[2]
        known = next((word[start:] for start in range(len(word)) if word[start:] in self.hosts), None)
        return text.removesuffix(known) if known else re.sub(r"[A-Za-z][\w.-]*$", "", text)

    def _continues_row(self, line: str) -> bool:
        words = line.split()
        return len(words) >= 4 and all(map(is_number, words[:3]))

    def _add_cells(self, line: str, number: int) -> None:
        if not self.columns or self.has_ended:
            if sum(map(is_number, line.split())) < 6:
                return
            raise Unreadable("this result has no 'size count type' heading above it", number)
        if self.cells and _ROW.fullmatch(line):
            raise Unreadable(f"{excerpt(' '.join(self.cells))} is damaged or cut off", self.row_line)
        self.row_line = self.row_line if self.cells else number
        self.cells += line.split()
        self.understood.add(number)
        row = self._row()
        if len(row.timings) == self.columns.count("busbw"):
            if number == self.unended_line and re.search(r" [0-9](e-?[0-9]?)?$", line) and "#wrong" not in self.columns:
                raise Unreadable(f"{excerpt(line)} is cut off", number)
            self.run.rows.append(row)
            self.cells = []

    def _row(self) -> Row:
        """As much of the row as `cells` has."""
        cells, columns = [*self.cells], self.columns
        # A collective that reduces nothing may leave the operation blank.
        if columns[3] in ("redop", "op") and not (len(cells) > 3 and cells[3][0].isalpha()):
            cells.insert(3, "")
        named = dict(zip(columns, cells, strict=False))
        op, root = named.get("redop", named.get("op")), named.get("root")
        row = Row(int(cells[0]), int(cells[1]), cells[2], op, root, self.row_line)
        if root and not re.fullmatch(r"-?[0-9]+", root):
            raise Unreadable(f"{excerpt(root)} is not the number of a root", self.row_line)
        ends = [index for index, name in enumerate(columns) if name in _CHECKS]
        starts = [index for index, name in enumerate(columns) if name in ("time", "cputime")]
        for place, start, end in zip(("out", "in"), starts, ends, strict=False):
            if end < len(cells):
                row.timings.append(self._timing(place, row, columns[start : end + 1], cells[start : end + 1]))
        return row

    def _timing(self, place: str, row: Row, columns: list[str], cells: list[str]) -> Timing:
        *numbers, check = cells
        if columns[1:3] != ["algbw", "busbw"] or not all(map(is_number, numbers)) or not _is_check(check):
            raise Unreadable(f"{excerpt(' '.join(self.cells))} is damaged or cut off", self.row_line)
        time = "" if columns[0] == "cputime" else f"{numbers[0]}e3" if self.columns[0] == "bytes" else numbers[0]
        if check == "N/A":
            fault = None
        elif columns[-1] == "#wrong":
            fault = "" if check == "0" else f"{check} elements were wrong"
        else:
            allowed = _ROUNDING.get(row.type, 0) * max(len(self.run.ranks) - 1, 1)
            fault = "" if "#" not in check and float(check.partition("(")[0]) <= allowed else f"the error is {check}"
        return Timing(place, time, numbers[1], numbers[2], fault)


def _is_check(cell: str) -> bool:
    return cell == "N/A" or is_number(cell)


FORMAT = Printout(read, starts="|".join(_OPENINGS), marks=f"{_HEADING.pattern}|{_WHOLE_ROW}", failures=_FAILURE.pattern)
