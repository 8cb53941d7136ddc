"""The ways in which a point ends without a value. Back ends and benchmarks raise these."""

import re
from collections.abc import Collection

from peakflow.errors import suggest
from peakflow.lake.schema import Status


class PointError(Exception):
    status = Status.FAILED


class CompileError(PointError):
    def __init__(self, log: str) -> None:
        """Most views show only a reason's first line, so the log starts at its first error."""
        lines = log.strip().splitlines()
        first = next((number for number, line in enumerate(lines) if re.search(r"\berror\b", line)), 0)
        super().__init__("the kernel does not compile: " + "\n".join(lines[first:]))


class UnknownKernel(PointError):
    def __init__(self, name: str, names: Collection[str]) -> None:
        advice = suggest(name, names) if names else "the file has none"
        if any(known.startswith(f"_Z{len(name)}{name}") for known in names):
            advice = 'declare it extern "C", or C++ changes its name'
        super().__init__(f"there is no kernel {name!r}; {advice}")


class Unsupported(PointError):
    """The device or its API lacks what the point needs, tonight and every night."""

    status = Status.UNSUPPORTED


class WrongResult(PointError):
    status = Status.WRONG


class Implausible(PointError):
    status = Status.IMPLAUSIBLE


class Impossible(Implausible):
    """Too fast for any device, which no disturbance can explain."""


class Busy(PointError):
    status = Status.BUSY


class Disturbed(PointError):
    status = Status.DISTURBED
