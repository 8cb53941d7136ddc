"""Spells an imported point as a run of ours would, so that `compare` shows equal points side by side."""

import re
from collections.abc import Mapping
from contextlib import suppress
from functools import cache
from typing import NamedTuple

from peakflow.benchmarks import catalogue
from peakflow.benchmarks.framework.axes import spell
from peakflow.sweeps.points import Point
from peakflow.units import GIB, MIB, parse_size

# Our default sizes on a card with room for them. A tool's "large buffer" of unstated size is filed under these.
USUAL_SIZES = {
    "memory.read": 2 * GIB,
    "memory.image": GIB,
    "transfer.h2d": 256 * MIB,
    "transfer.d2h": 256 * MIB,
    "transfer.d2d": GIB,
}

# These decide what was measured, so a default would be an invention.
_NEVER_ASSUMED = {"memory", "size", "library", "precision"}
_COUNTS = {"size", "m", "n", "k", "lda", "ldb", "ldc"}
_FRACTIONS = {"alpha", "beta", "size"}  # In another axis, 16,16 may be a pair.
_ours = cache(catalogue)


class Spelling(NamedTuple):
    benchmark: str
    params: dict[str, str]
    timer: str | None = None
    unit: str | None = None  # in which we measure this benchmark


def spelling(name: str, axes: Mapping[str, str]) -> Spelling:
    """Defaults are filled in only for a point that peakflow could measure itself."""
    params = {axis: _plain(axis, text) for axis, text in axes.items()}
    with suppress(KeyError, ValueError):
        params["size"] = str(parse_size(params["size"]))
    if not (benchmark := _ours().get(name.lower())):
        return Spelling(name, params)
    parsed = {}
    for axis, text in params.items():
        with suppress(KeyError, ValueError):
            parsed[axis] = benchmark.axes[axis].parse(text)
    stated = set(parsed) | ({"size"} if parsed.keys() >= {"m", "n", "k"} else set())
    if len(parsed) == len(params) and stated >= _NEVER_ASSUMED & benchmark.axes.keys():
        with suppress(ValueError):
            point = Point(benchmark, parsed).completed(None)
            return Spelling(benchmark.name, point.spelled(), benchmark.timer(point.params), benchmark.unit)
    return Spelling(benchmark.name, params | {axis: spell(x) for axis, x in parsed.items()}, None, benchmark.unit)


def stated_spelling(name: str, axes: Mapping[str, str]) -> Spelling:
    """With no defaults, for a pattern in which an axis that is left out may have any value."""
    benchmark = _ours().get(name.lower())
    if benchmark and "size" in axes and benchmark.axes.keys() >= {"m", "n", "k"}:  # The lake has only the sides.
        axes = dict.fromkeys("mnk", axes["size"]) | {axis: text for axis, text in axes.items() if axis != "size"}
    point = spelling(name, axes)
    return point._replace(params={axis: point.params.get(axis, text) for axis, text in axes.items()})


def _plain(axis: str, text: str) -> str:
    """A number without what spreadsheets and data frames add to it."""
    if text.isdecimal() or text.isalpha():
        return text
    if axis in _FRACTIONS and re.fullmatch(r"-?[0-9]+,([0-9]{1,2}|[0-9]{4,})( ?[KMGT]i?B)?", text):
        return text.replace(",", ".").removesuffix(".0")
    if axis in _COUNTS and (grouped := re.fullmatch(r"([1-9][0-9]{0,2}(?:[,.'\s][0-9]{3})+)(?:[.,]0)?", text)):
        # 512.000 may be either, and stays as it is.
        return text if re.fullmatch(r"[0-9]+\.000", text) else re.sub(r"[^0-9]", "", grouped[1])
    if axis in _COUNTS and re.fullmatch(r"[1-9](\.[0-9]+)?[eE]\+?[0-9]{1,2}", text):  # R writes a million so.
        return str(int(float(text))) if float(text).is_integer() else text
    return whole[1] if (whole := re.fullmatch(r"([0-9]+)[.,]0", text)) else text
