"""What the reader of a log returns, and the helpers that all readers share."""

import json
import math
import re
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from datetime import UTC, datetime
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


@dataclass(frozen=True)
class Log:
    source: str
    results: list[Result] = field(default_factory=list)
    major_version: str | None = None  # for results whose `source_version` is unknown

    def method(self, result: Result) -> str:
        """Kernels change between releases, so this has as much of the version as the file tells."""
        version = result.device.source_version or self.major_version
        return f"{self.source} {version}" if version else self.source


@dataclass(frozen=True)
class Origin:
    """The machine and the date for rows whose file gives neither."""

    path: str
    machine: str
    machine_is_guess: bool
    date: datetime
    date_is_guess: bool

    @classmethod
    def of(cls, path: Path, machine: str | None, date: datetime | None) -> "Origin":
        modified = datetime.fromtimestamp(int(path.stat().st_mtime), UTC)
        return cls(as_text(path.absolute()), machine or as_text(path.stem), not machine, date or modified, not date)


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
        return replace(blank, unit=unit, number=number)
    kept = number if math.isfinite(number) else None
    return replace(blank, unit=unit, status=Status.IMPLAUSIBLE, reason=f"the file has {excerpt(text)}", number=kept)


def not_measured(blank: Result, status: Status, reason: str, line: int | None = None) -> Result:
    return replace(blank, unit=_our_unit(blank, line)[0], status=status, reason=reason or "the file gives no reason")


def _our_unit(blank: Result, line: int | None) -> tuple[str, float]:
    if not (found := conversion(blank.unit)):
        raise Unreadable(f"the unit {excerpt(blank.unit)} is neither a rate nor a time", line)
    return found


def excerpt(text: str) -> str:
    return repr(text if len(text) <= 60 else f"{text[:60]}...")


def numbered_lines(text: str) -> list[tuple[int, str]]:
    """The lines that hold something. Very long ones are cut, since no tool prints results so."""
    return [(number, line[:1000].rstrip()) for number, line in enumerate(text.split("\n"), 1) if line.strip()]


def require_whole(last_number: str, line: int) -> None:
    """For the number that ends a file with no newline, where the tool always prints a decimal."""
    if "." not in last_number[:-1]:
        raise Unreadable(CUT_OFF, line)


def parse_json(text: str) -> Any:
    """Numbers stay text, so that every format reads them in one way."""
    try:
        return json.loads(text, parse_float=str, parse_int=str, parse_constant=str)
    except json.JSONDecodeError as error:
        raise Unreadable(f"the JSON is damaged or cut off ({error.msg})", error.lineno) from error
    except RecursionError as error:
        raise Unreadable("the JSON is nested too deeply") from error


def member(parent: object, name: str, kind: type[T], default: T | None = None) -> T:
    """A part of a JSON object."""
    found = parent.get(name, default) if isinstance(parent, dict) else None
    if not isinstance(found, kind):
        raise Unreadable(f"{name!r} is missing or of the wrong type in {excerpt(str(parent))}")
    return found
