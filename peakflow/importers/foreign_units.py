"""Other people's units, in ours."""

import re
from functools import lru_cache

from peakflow.units import RATES, TIMES

_PREFIXES = {"": 1.0, "k": 1e3, "m": 1e6, "g": 1e9, "t": 1e12, "p": 1e15}
_PREFIXES |= {"ki": 2.0**10, "mi": 2.0**20, "gi": 2.0**30, "ti": 2.0**40}
_WORK = {"flop": "GFLOP/s", "op": "GOP/s", "iop": "GOP/s", "b": "GB/s", "byte": "GB/s"}
_SECONDS = {
    **dict.fromkeys(("ns", "nsec", "nanosecond", "nanoseconds"), 1e-9),
    **dict.fromkeys(("us", "\u03bcs", "usec", "microsecond", "microseconds"), 1e-6),
    **dict.fromkeys(("ms", "msec", "millisecond", "milliseconds"), 1e-3),
    **dict.fromkeys(("s", "sec", "second", "seconds"), 1.0),
    **dict.fromkeys(("min", "minute", "minutes"), 60.0),
}


@lru_cache(maxsize=256)
def conversion(unit: str, wanted: str | None = None) -> tuple[str, float] | None:
    """Our unit and the factor to it. A rate of anything else stays as it is, and what is no rate or time gives None."""
    word = unit.casefold().replace(" ", "")
    if word in _SECONDS:
        ours = wanted if wanted in TIMES else "ns" if _SECONDS[word] == TIMES["ns"] else "us"
        return ours, float(f"{_SECONDS[word] / TIMES[ours]:.12g}")
    if re.fullmatch(r"[KMGT]i?b(s?/s|s?/sec|ps)", unit.replace(" ", "")):  # Bits, by the custom of networks.
        return unit, 1.0
    if rate := re.fullmatch(r"(|[kmgtp]|[kmgt]i)(flop|i?op|b|byte)(s?/s|s?/sec|ps|(?<=op)s)", word):
        ours = _WORK[rate[2]]
        return ours, _PREFIXES[rate[1]] / RATES[ours]
    return (unit, 1.0) if re.fullmatch(r".+(/s|/sec|persecond)|fps|[kmg]?(hz|texels)", word) else None


def more_is_better(our_unit: str) -> bool:
    return our_unit not in TIMES
