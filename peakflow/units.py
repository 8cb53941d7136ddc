"""Units of readings, and sizes as people write them."""

import re
from fractions import Fraction

KIB, MIB, GIB = 2**10, 2**20, 2**30

# Work per second, or seconds per piece of work, that makes one of each unit.
RATES = {"GFLOP/s": 1e9, "GOP/s": 1e9, "GB/s": 1e9}
TIMES = {"us": 1e-6, "ns": 1e-9}

_BINARY = {"TiB": 2**40, "GiB": GIB, "MiB": MIB, "KiB": KIB}
_SUFFIXES = {"": 1, "b": 1, "kb": 10**3, "mb": 10**6, "gb": 10**9, "tb": 10**12} | {
    name.lower(): factor for name, factor in _BINARY.items()
}


def reading(work: float, seconds: float, unit: str) -> float:
    return work / seconds / RATES[unit] if unit in RATES else seconds / work / TIMES[unit]


def parse_size(text: str) -> int:
    """Bytes in a text such as `400000`, `3KiB` or `1.5 GB`."""
    match = re.fullmatch(r"([0-9]{1,20}(?:\.[0-9]{1,20})?)\s*([a-z]*)", text.strip().lower())
    if not match or match[2] not in _SUFFIXES:
        raise ValueError("write a size as bytes, or with KiB, MiB, GiB (powers of 1024) or kB, MB, GB")
    factor = _SUFFIXES[match[2]]
    if "." not in match[1]:
        return int(match[1]) * factor
    size = Fraction(match[1]) * factor
    if size.denominator != 1 or factor == 1:
        raise ValueError("that is not a whole number of bytes")
    return int(size)


def format_size(size: int) -> str:
    """The shortest exact spelling, which `parse_size` reads back."""
    for name, factor in _BINARY.items():
        if size and size % factor == 0:
            return f"{size // factor}{name}"
    return f"{size}B"
