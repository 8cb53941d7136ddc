"""The parameters of a benchmark: what each accepts, and its one spelling in the lake."""

import math
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from numbers import Integral
from typing import Any

from peakflow.backends.info import DeviceInfo
from peakflow.errors import UsageError, suggest
from peakflow.units import format_size, parse_size

Value = int | float | complex | str | bool
Params = dict[str, Any]
# None leaves the axis out. A function may use a device's fixed properties, never what is free tonight.
Default = Value | Callable[[DeviceInfo], Value] | None

MAX_SIZE = 2**40


@dataclass(frozen=True)
class Axis:
    name: str
    accepts: str  # in words
    default: Default
    parse: Callable[[object], Value]  # raises ValueError with the cause
    is_tuning: bool = False  # it changes how the work is done and not what, so the best value may be taken


def spell(value: Value) -> str:
    if isinstance(value, bool):
        return str(value).lower()
    if isinstance(value, complex):
        return f"{spell(value.real)}{'-' if value.imag < 0 else '+'}{spell(abs(value.imag))}j"
    if isinstance(value, float):
        return repr(value + 0.0).removesuffix(".0")
    return str(value)


def choice(name: str, options: Sequence[Value], default: Default) -> Axis:
    by_spelling = {spell(option).lower(): option for option in options}

    def parse(given: object) -> Value:
        word = spell(given) if isinstance(given, float) else str(given).strip().lower()
        if word not in by_spelling:
            raise ValueError(suggest(word, by_spelling))
        return by_spelling[word]

    return Axis(name, ", ".join(by_spelling), default, parse)


def count(name: str, default: Default, least: int = 1, most: int = MAX_SIZE) -> Axis:
    def parse(given: object) -> int:
        number = _whole(given)
        if number is None or not least <= number <= most:
            raise ValueError(f"write a whole number from {least:,} to {most:,}")
        return number

    return Axis(name, f"{least} to {most:,}", default, parse)


def byte_size(name: str, default: Default, least: int = 1) -> Axis:
    def parse(given: object) -> int:
        size = parse_size(given) if isinstance(given, str) else _whole(given)
        if size is None or not least <= size <= MAX_SIZE:
            raise ValueError(f"write a size from {format_size(least)} to {format_size(MAX_SIZE)}")
        return size

    return Axis(name, f"bytes, from {format_size(least)}", default, parse)


def scalar(name: str, default: Default) -> Axis:
    def parse(given: object) -> float | complex:
        with suppress(ValueError):
            value = complex(str(given).replace(" ", ""))
            if math.isfinite(value.real) and math.isfinite(value.imag):
                return value if value.imag else value.real
        raise ValueError('write a number, such as 1.5 or "0.5-2j"')

    return Axis(name, "a number", default, parse)


def _whole(given: object) -> int | None:
    if isinstance(given, str):
        return int(given) if given.strip().isdecimal() else None
    if isinstance(given, float):
        return int(given) if given.is_integer() else None
    return int(given) if isinstance(given, Integral) and not isinstance(given, bool) else None


def with_parsed_default(axis: Axis) -> Axis:
    """A user's default of "4MiB" or 1e6 is read like a sweep's value. A whole number stands as it is."""
    default = axis.default

    def parsed(given: Default) -> Any:
        try:
            return given if given is None or isinstance(given, int) else axis.parse(given)
        except ValueError as error:
            raise ValueError(f"the default of {axis.name} cannot be {given!r}; {error}") from None

    if not callable(default):
        return replace(axis, default=parsed(default))

    def for_device(info: DeviceInfo) -> Any:
        try:
            return parsed(default(info))
        except Exception as error:
            raise UsageError(f"the axis {axis.name} has no default on the {info.name}: {error!r}") from None

    return replace(axis, default=for_device)


def tuning(axis: Axis) -> Axis:
    """The axis as a launch shape or compile-time setting, over which the best is taken."""
    return replace(axis, is_tuning=True)


def fitting(info: DeviceInfo, wanted: int, bytes_each: int = 1) -> int:
    """`wanted`, halved until it takes no more than one buffer may, or a quarter of the device's memory."""
    while wanted * bytes_each > min(info.max_allocation_bytes, info.memory_bytes // 4):
        wanted //= 2
    return wanted


def past_the_caches(least: int) -> Callable[[DeviceInfo], int]:
    """A default size: the same on most devices, so that they compare, and more where a cache is huge."""
    return lambda info: fitting(info, max(least, 1 << (4 * info.cache_bytes - 1).bit_length()))


WIDTH = choice("width", (1, 2, 4, 8, 16), lambda info: 16 if info.is_cpu else 4)
# Every benchmark has this axis. It keeps the load up for so many seconds, and records a trace.
DURATION = count("duration", None, most=3600)
# With this axis all cards work at the same moment. The row then has their number in place of `all`.
TOGETHER = choice("cards", ("all",), None)
