"""Takes off what terminals and launchers add to the lines of a job log, and reads hosts and times from it.

`gpu01: ` looks like `Platform: `. So a prefix counts only if it stands, somewhere in the log, before a line that is
plainly a tool's.
"""

import re
from collections.abc import Callable, Iterator
from contextlib import suppress
from datetime import UTC, datetime, timedelta
from typing import NamedTuple

from peakflow.importers.parsing import LONGEST_LINE, Unreadable, excerpt
from peakflow.importers.words import is_anonymous, is_common

# Colours and cursor moves, window titles, the `ESC ( B` of tput, single controls, and the marks of joined files.
_TERMINAL_CODES = re.compile(
    r"\x1b\[[0-?]{0,40}[ -/]?[@-~]|\x1b\][^\x07\x1b\n]*(\x07|\x1b\\)|\x1b[ -/]?[0-~]|[\x07\x08\x0c\x0e\x0f\ufeff]"
)
_MONTHS = ("Jan", "Feb", "Mar", "Apr", "May", "Jun", "Jul", "Aug", "Sep", "Oct", "Nov", "Dec")
_CLOCK = r"[0-9]{2}:[0-9]{2}:[0-9]{2}(?:[.,][0-9]{1,9})?"
_ISO = re.compile(
    rf"([0-9]{{4}}[-/][0-9]{{2}}[-/][0-9]{{2}})[T_ ]({_CLOCK}|[0-9]{{2}}:[0-9]{{2}})( ?[-+][0-9:]{{4,5}})?"
)
_MONTH = "|".join(_MONTHS)
_OF_DATE = (
    rf"[A-Z][a-z]{{2}} (?:[0-9]{{1,2}} (?:{_MONTH})|(?:{_MONTH}) +[0-9]{{1,2}}) {_CLOCK}(?: [A-Z]{{3,5}})? [0-9]{{4}}"
)
_OF_SYSLOG = rf"(?:{_MONTH}) +[0-9]{{1,2}} {_CLOCK}"  # and of `ts`
_UNIX = r"1[0-9]{9}(?:\.[0-9]{1,9})?"
_STAMP = rf"{_ISO.pattern}(?:Z| UTC| GMT)?|{_OF_DATE}|{_OF_SYSLOG}|{_UNIX}"
_NAME = r"[A-Za-z0-9][\w.@-]{0,80}"
_PIECE = re.compile(
    "|".join(
        (
            rf"\[?(?P<stamp>{_STAMP})\]?(?:<std\w+>:| [-|] |: |[ \t]|(?<=\])|:?$)",
            rf"\[?(?:{_CLOCK}| *[0-9]+\.[0-9]{{3,}})\]?:?(?:[ \t]|$)",  # a time with no day
            # Open MPI's --tag-output, which may name the host. The name before an @ is that of the launcher.
            r"\[[\w.@-]+,(?P<mpi>[0-9]+)\](?:\[(?P<mpi_host>[\w.-]+):[0-9]+\])?(?:<std\w+>:)?",
            r"(?: *(?P<srun>[0-9]{1,6}):|\[(?P<mpich>[0-9]{1,6})\])(?: |$)",
            r"\[?(?i:std(?:out|err)|out(?:put)?|log|debug|info|warn(?:ing)?|error)(?:\]:? ?|:(?: |$)| - | +\| ?)",
            rf"(?P<syslog>{_NAME}) [\w.-]+(?:\[[0-9]+\])?:(?: |$)",
            rf"(?P<pdsh>{_NAME})(?::(?: |$)| +\|(?: |$)|\t)",
            r"\[(?P<tag>[\w./@ -]{1,120})\]:? ?",
            r"(?:DEBUG|INFO|WARNING|WARN|ERROR)(?: |$)|> ?",
        )
    )
)
_MOST_PIECES = 5


class Writer(NamedTuple):
    """Who printed a line, as far as its prefix says."""

    host: str | None = None
    rank: str | None = None


class Line(NamedTuple):
    number: int
    text: str
    writer: Writer
    stamp: str | None


def without_prefixes(text: str, is_tools: Callable[[str], bool]) -> Iterator[Line]:
    lines = _TERMINAL_CODES.sub("", text).split("\n")
    shapes = {_shape_before_tool(line, is_tools) for line in lines} - {()}
    # A launcher's own messages, and the headings of a loop, have only the outer pieces of a prefix.
    shapes |= {shape[:length] for shape in shapes for length in range(1, len(shape))}
    for number, line in enumerate(lines, 1):
        found = Line(number, line, Writer(), None)
        for shape, end, writer, stamp in _prefixes(line) if shapes else ():
            if shape not in shapes:
                break
            found = Line(number, line[end:], writer, stamp)
        yield found


def _shape_before_tool(line: str, is_tools: Callable[[str], bool]) -> tuple[object, ...]:
    if not next(_prefixes(line), None) or is_tools(line):
        return ()
    return next((shape for shape, end, *_ in _prefixes(line) if is_tools(line[end:])), ())


def _prefixes(line: str) -> Iterator[tuple[tuple[object, ...], int, Writer, str | None]]:
    """Each longer start of the line that could be a prefix. Its shape is the same for all lines of one writer."""
    shape: tuple[object, ...] = ()
    end, writer, stamp, line = 0, Writer(), None, line.replace("\xa0", " ")  # as a web page has its spaces
    while len(shape) < _MOST_PIECES and (piece := _PIECE.match(line, end, LONGEST_LINE)):
        # Two words and a colon are a host and a program only in a system's log, where they follow the time.
        if piece["syslog"] and not stamp:
            return
        named, is_number = _writer(piece), (piece["stamp"] or "").isdecimal()  # A size may look like Unix seconds.
        shape, end, stamp = (*shape, (named, piece["tag"], is_number)), piece.end(), piece["stamp"] or stamp
        writer = Writer(named.host or writer.host, named.rank or writer.rank)
        yield shape, end, writer, stamp


def _writer(piece: re.Match[str]) -> Writer:
    host = (piece["mpi_host"] or piece["syslog"] or piece["pdsh"] or piece["tag"] or "").rpartition("@")[2].strip()
    if piece["tag"] and is_common(host):  # Such as `[task 1]`, or the tool's name.
        return Writer(None, None if is_anonymous(host) else host)
    return Writer(host or None, piece["mpi"] or piece["srun"] or piece["mpich"])


def time_of(stamp: str, near: datetime, line: int | None) -> tuple[datetime, bool]:
    """The time, and whether its year is stated. If not, it is the last such time up to a month after `near`."""
    with suppress(ValueError, OverflowError):
        if iso := _ISO.match(stamp):
            time = datetime.fromisoformat(f"{iso[1].replace('/', '-')}T{iso[2]}{(iso[3] or '').strip()}")
            return time.replace(tzinfo=time.tzinfo or UTC).astimezone(UTC), True
        if re.fullmatch(_UNIX, stamp):
            return datetime.fromtimestamp(float(stamp), UTC), True
        # An abbreviation may stand for several zones, so the time is taken for UTC, as one without a zone is.
        (month,), (clock,) = re.findall(_MONTH, stamp) or [""], re.findall(_CLOCK, stamp) or [""]
        day, *stated = re.findall(r"[0-9]+", stamp.replace(clock, ""))
        for year in stated or range(near.year + 1, near.year - 8, -1):
            with suppress(ValueError):
                time = datetime.fromisoformat(f"{year}-{_MONTHS.index(month) + 1:02}-{int(day):02}T{clock}Z")
                if stated or time < near + timedelta(days=31):
                    return time, bool(stated)
    raise Unreadable(f"{excerpt(stamp)} is not a time", line)
