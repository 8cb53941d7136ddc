"""Splits a job log into blocks, each the output of one tool on one host, before any reader sees it."""

import re
from bisect import bisect, insort
from collections import deque
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import lru_cache
from typing import NamedTuple

from peakflow.importers.headings import heading
from peakflow.importers.parsing import LONGEST_LINE, Block, Document, Printout
from peakflow.importers.prefixes import Line, Writer

# Several tools print these, and an excerpt may begin with one. It goes with the next results.
_LEAD = re.compile(r"(?i)(\w+ )?(platform|device|driver version)( [0-9]+)? ?:|process [0-9]+ \(|using .*device")
_JSON_START = re.compile(r'\s*\{\s*("|$)')
_XML_START = re.compile(r"\s*(<[?!].*)?<clpeak[\s/>]")
_STRING = re.compile(r'"(?:[^"\\]|\\.)*+"?')
_FIRST_LINES = 40  # of a document, in which its tool shows
_LINES_BEFORE = 40


class Sign(NamedTuple):
    """What a line tells of its tool."""

    printout: Printout
    is_start: bool


class Formats:
    def __init__(self, *formats: Printout | Document) -> None:
        self.documents = [one for one in formats if isinstance(one, Document)]
        self._patterns = [
            (re.compile(pattern, re.I), Sign(one, is_start))
            for one in formats
            if isinstance(one, Printout)
            for pattern, is_start in ((one.starts, True), (one.marks, False))
            if pattern
        ]
        self.sign = lru_cache(maxsize=4096)(self._sign)

    def _sign(self, squeezed_line: str) -> Sign | None:
        return next((sign for pattern, sign in self._patterns if pattern.match(squeezed_line)), None)

    def is_tools(self, line: str) -> bool:
        """Whether a tool printed the line as it stands, with nothing before it."""
        if self.sign(line := squeezed(line)):
            return True
        return line.startswith(("{", '"', "<")) and any(re.search(one.has, line) for one in self.documents)


@dataclass
class Found:
    """A block, and what the log says of where it is from."""

    format: Printout | Document
    block: Block
    writer: Writer
    headings: dict[str, str]  # the last name above it in each style
    starts: set[str] = field(default_factory=set)  # how its opening lines begin
    has_results: bool = False


def squeezed(line: str) -> str:
    return " ".join(line[:LONGEST_LINE].split())


def split(lines: Sequence[Line], formats: Formats) -> list[Found]:
    """In the order in which they begin. Each writer's lines are followed apart, since launchers interleave them."""
    own_lines: dict[Writer, list[Line]] = {Writer(): []}
    for line in lines:
        own_lines.setdefault(line.writer, []).append(line)
    found: list[Found] = []
    outer = _Splitter(formats, own_lines.pop(Writer()), len(lines), found)
    splitters = {writer: _Splitter(formats, own, len(lines), found, outer) for writer, own in own_lines.items()}
    for line in lines:
        splitters.get(line.writer, outer).take_next()
    found = [one for one in found if one.block.numbered]
    _add_failures_of_other_ranks(lines, found)
    for last in {one.writer: one for one in found}.values():
        last.block = replace(last.block, is_last=True)
    return found


def _add_failures_of_other_ranks(lines: Sequence[Line], found: Sequence[Found]) -> None:
    """One rank prints a joint run's results, but the rank that fails prints the error."""
    runs_of: dict[str, list[Found]] = {}
    for one in found:
        if isinstance(one.format, Printout) and one.format.failures and one.writer.rank:
            runs_of.setdefault(one.format.failures, []).append(one)
    for failures, runs in runs_of.items():
        printers, starts = {run.writer for run in runs}, [run.block.line_in_file(1) for run in runs]
        for line in lines[starts[0] :]:
            if line.writer not in printers and re.search(failures, line.text[:LONGEST_LINE]):
                insort(runs[bisect(starts, line.number) - 1].block.numbered, (line.number, line.text))


@dataclass(frozen=True)
class _Opening:
    """A line at which a block may begin."""

    index: int
    text: str
    headings: dict[str, str]
    before: list[str]


class _Splitter:
    """Follows one writer. The lines of `outer` have no writer, and may head any other's output."""

    def __init__(
        self, formats: Formats, lines: list[Line], unended: int, found: list[Found], outer: "_Splitter | None" = None
    ) -> None:
        self._formats, self._lines, self._unended, self._found, self._outer = formats, lines, unended, found, outer
        self._index = -1
        self._ends = _document_ends(lines)
        self._skip_to = 0  # the end of the document that was last found
        self._open: list[Found] = []  # the last two printouts
        self._headings: dict[str, str] = {}
        self._recent: deque[str] = deque(maxlen=_LINES_BEFORE)  # since the last line that was plainly a tool's
        self._lead: _Opening | None = None

    def take_next(self) -> None:
        self._index += 1
        if self._index < self._skip_to or self._take_document():
            return
        line = self._lines[self._index]
        text = squeezed(line.text)
        sign = self._formats.sign(text)
        if sign and sign.is_start:
            self._start(sign.printout, text)
        elif sign:
            self._mark(sign.printout)
        elif _LEAD.match(text):
            # After a run that gave no results, the next host's begins with the same line.
            if not self._lead or (self._lead.text == text and self._lead.headings != self._all_headings()):
                self._lead = self._here(text)
        elif text and (named := heading(text)):
            self._headings = self._headings | dict([named])
        if sign:
            self._recent.clear()
            self._headings, self._lead = self._open[-1].headings, None
        elif text:
            self._recent.append(text)
        if self._open:
            self._open[-1].block.numbered.append((line.number, line.text))

    def _start(self, printout: Printout, text: str) -> None:
        last, kind = self._open[-1] if self._open else None, text[:12]
        if not last or last.format is not printout or last.has_results or kind in last.starts:
            self._open = [*self._open[-1:], self._begin(printout, self._here(text), self._index)]
        self._open[-1].starts.add(kind)

    def _mark(self, printout: Printout) -> None:
        is_broken_off = [one.format is printout for one in self._open] == [True, False]
        if is_broken_off and not self._open[1].has_results and not (self._lead and self._open[0].has_results):
            # A line of other output looked like a banner, in the middle of this tool's run.
            false_start = self._open.pop().block.numbered
            self._open[0].block.numbered.extend(false_start)
            false_start.clear()
        last, lead = self._open[-1] if self._open else None, self._lead
        if not last or last.format is not printout or (lead and last.has_results and lead.headings != last.headings):
            begun = self._begin(printout, lead or self._here(""), self._index)
            while last and lead and last.block.numbered[-1][0] >= self._lines[lead.index].number:
                last.block.numbered.pop()
            self._open = [*self._open[-1:], begun]
        self._open[-1].has_results = True

    def _take_document(self) -> bool:
        if (end := self._ends.get(self._index)) is None:
            return False
        first = "\n".join(line.text for line in self._lines[self._index : min(end, self._index + _FIRST_LINES)])
        if document := next((one for one in self._formats.documents if re.search(one.has, first)), None):
            self._begin(document, self._here(""), end)
            self._skip_to = end
            self._recent.clear()
        return bool(document)

    def _here(self, text: str) -> _Opening:
        before = [*(self._outer._recent if self._outer else ()), *self._recent]
        return _Opening(self._index, text, self._all_headings(), before)

    def _all_headings(self) -> dict[str, str]:
        return self._headings | self._outer._headings if self._outer else self._headings

    def _begin(self, form: Printout | Document, opening: _Opening, end: int) -> Found:
        numbered = [(line.number, line.text) for line in self._lines[opening.index : end]]
        block = Block(numbered, opening.before, self._unended)
        self._found.append(Found(form, block, self._lines[opening.index].writer, opening.headings))
        return self._found[-1]


def _document_ends(lines: Sequence[Line]) -> dict[int, int]:
    """For the index of each line that may open a document, the index after its last line."""
    ends: dict[int, int] = {}
    objects: list[tuple[int, int]] = []  # that are open, each with the depth outside it
    trees: list[int] = []
    depth = 0
    for index, line in enumerate(lines):
        start = line.text[:LONGEST_LINE]
        if _JSON_START.match(start):
            objects.append((index, depth))
        elif _XML_START.match(f"{start} "):
            trees.append(index)
        if objects:
            bare = _STRING.sub("", line.text)
            depth += bare.count("{") - bare.count("}")
        while objects and depth <= objects[-1][1]:
            ends[objects.pop()[0]] = index + 1
        while trees and "</clpeak>" in line.text:
            ends[trees.pop()] = index + 1
    return ends | dict.fromkeys([*trees, *(index for index, _ in objects)], len(lines))
