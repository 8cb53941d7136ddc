"""What the reader of a log gets and returns, and the helpers that all readers share."""

import json
import math
import re
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace
from datetime import UTC, datetime, timedelta
from pathlib import Path
from typing import Any, TypeVar

from peakflow.display.labels import as_text
from peakflow.errors import PeakflowError
from peakflow.importers.foreign_units import conversion
from peakflow.lake.schema import Status

T = TypeVar("T")

_DECIMAL = re.compile(r"[-+]?([0-9]+(\.[0-9]*)?|\.[0-9]+)(e[-+]?[0-9]+)?", re.I)
# Windows' C library prints infinity as 1.#INF, which is 1.#J when rounded to two decimals.
NOT_FINITE = r"[-+]?(inf|infinity|nan|nan\(\w+\)|1\.#[a-z$0-9]*)"
LONGEST_LINE = 1000
FUTURE_ADVICE = "is in the future: correct it, or set this machine's clock"
CUT_OFF = "the file ends in the middle of a number: if that is whole, end the line"


class Unreadable(PeakflowError):
    def __init__(self, cause: str, line: int | None = None, counted_in: str = "line") -> None:
        super().__init__(f"{counted_in} {line}: {cause}" if line else cause)


@dataclass(frozen=True)
class Device:
    """The fields are columns of the lake, except `ordinal`, which tells equal models apart."""

    device: str
    backend: str
    platform: str | None = None
    ordinal: int | str = 0
    driver: str | None = None
    machine: str | None = None
    pci_address: str | None = None
    compute_units: int | None = None
    source_version: str | None = None


@dataclass(frozen=True)
class Result:
    """One entry of a log. It becomes a row."""

    device: Device
    benchmark: str
    axes: Mapping[str, str]  # only those that the tool fixes
    unit: str
    status: Status = Status.OK
    reason: str | None = None
    number: float | None = None  # in `unit`; kept as a sample when it is implausible
    size_is_unstated: bool = False  # the tool used a large buffer, and does not say how large
    is_joint: bool = False  # its run spans several hosts
    higher_is_better: bool | None = None  # for a unit that is neither a rate nor a time
    major_version: str | None = None  # of the tool, where the device has no `source_version`
    time: str | None = None  # if the tool gives one, in ISO 8601
    line: int | None = None  # which `measured` notes, so that the line counts as understood
    formerly: "Result | None" = None  # as release 0.2 misread it, so that a lake which has that does not add this


@dataclass(frozen=True)
class Log:
    source: str
    results: list[Result] = field(default_factory=list)
    understood: set[int] = field(default_factory=set)  # the lines that look like results, and rightly gave none


@dataclass(frozen=True)
class Block:
    """The output of one tool on one host, with no prefixes. Other output may lie among its lines."""

    numbered: list[tuple[int, str]]  # each line with its number in the file, blank ones too
    before: list[str]  # the lines just above it, such as its command
    unended_line: int  # the one after the file's last line break
    is_last: bool = False  # of its host, so the tool may still be running

    @property
    def lines(self) -> list[tuple[int, str]]:
        """Those that hold something. Very long ones are cut, since no tool prints results so."""
        return [(number, line[:LONGEST_LINE].rstrip()) for number, line in self.numbered if line.strip()]

    @property
    def text(self) -> str:
        return "\n".join(line for _, line in self.numbered)

    def line_in_file(self, line_in_text: int) -> int:
        return self.numbered[min(line_in_text, len(self.numbered)) - 1][0]


@dataclass(frozen=True)
class Printout:
    """A format of lines. The patterns match at a line's start, in any case, once its spaces are squeezed."""

    read: Callable[[Block], Log]
    starts: str | None = None  # a line with which a run opens, such as the tool's banner
    marks: str | None = None  # a line that only this tool's results have: if one is not understood, the file is refused
    failures: str | None = None  # found anywhere in a line with which any rank of a launcher may end the whole run


@dataclass(frozen=True)
class Document:
    """A format of JSON or XML, which is read as a whole or not at all."""

    read: Callable[[Block], Log]
    has: str  # a pattern that is found in its first lines


@dataclass(frozen=True)
class Origin:
    """The machine and the date for rows whose file gives neither."""

    path: str
    machine: str
    machine_is_guess: bool
    date: datetime
    date_is_guess: bool
    file_id: str = ""  # It stays the same when the file is renamed or moved, and changes when it is written.

    @classmethod
    def of(cls, path: Path, machine: str | None, date: datetime | None, guess: str | None = None) -> "Origin":
        status = path.stat()
        modified = datetime.fromtimestamp(int(status.st_mtime), UTC)
        name = machine or guess or as_text(path.stem)
        file_id = f"{status.st_ino:x}-{status.st_mtime_ns:x}"
        return cls(as_text(path.absolute()), name, not machine, date or modified, not date, file_id)


def is_number(text: str) -> bool:
    return bool(_DECIMAL.fullmatch(text) or re.fullmatch(NOT_FINITE, text, re.I))


def measured(blank: Result, text: str, line: int | None = None, scale: float = 1) -> Result:
    """The result with the number in `text`, brought from the tool's unit to ours."""
    if not is_number(text):
        raise Unreadable(f"{excerpt(text)} is not a number, in {blank.benchmark}", line)
    unit, factor = _our_unit(blank, line)
    # Twelve digits remove the rounding error of a change of unit.
    number = float(f"{float(text) * factor * scale:.12g}") if _DECIMAL.fullmatch(text) else math.nan
    if math.isfinite(number) and number > 0:
        return replace(blank, unit=unit, number=number, line=line)
    kept = number if math.isfinite(number) else None
    reason = f"the file has {excerpt(text)}"
    return replace(blank, unit=unit, status=Status.IMPLAUSIBLE, reason=reason, number=kept, line=line)


def not_measured(blank: Result, status: Status, reason: str, line: int | None = None) -> Result:
    reason = reason or "the file gives no reason"
    return replace(blank, unit=_our_unit(blank, line)[0], status=status, reason=reason, line=line)


def _our_unit(blank: Result, line: int | None) -> tuple[str, float]:
    if blank.higher_is_better is not None:
        return blank.unit, 1
    if not (found := conversion(blank.unit)):
        raise Unreadable(f"the unit {excerpt(blank.unit)} is neither a rate nor a time", line)
    return found


def excerpt(text: str) -> str:
    return repr(text if len(text) <= 60 else f"{text[:60]}...")


def require_whole(last_number: str, line: int) -> None:
    """For the number that ends a file with no newline, where the tool always prints a decimal."""
    if "." not in last_number[:-1]:
        raise Unreadable(CUT_OFF, line)


def latest_time() -> datetime:
    """That a result may have. A day's lead is allowed for mistaken time zones."""
    return datetime.now(UTC) + timedelta(days=1)


def parse_json(block: Block) -> Any:
    """Numbers stay text, so that every format reads them in one way."""
    # C++ streams print these bare, which JSON does not allow.
    text = re.sub(r'(" ?: ?)(-?(?:inf|nan))(?=\s*[,}])', r'\1"\2"', block.text)
    try:
        return json.loads(text, parse_float=str, parse_int=str, parse_constant=str)
    except json.JSONDecodeError as error:
        raise Unreadable(f"the JSON is damaged or cut off ({error.msg})", block.line_in_file(error.lineno)) from error
    except RecursionError as error:
        raise Unreadable("the JSON is nested too deeply") from error


def member(parent: object, name: str, kind: type[T], default: T | None = None) -> T:
    """A part of a JSON object."""
    found = parent.get(name, default) if isinstance(parent, dict) else None
    if not isinstance(found, kind):
        raise Unreadable(f"{name!r} is missing or of the wrong type in {excerpt(str(parent))}")
    return found
