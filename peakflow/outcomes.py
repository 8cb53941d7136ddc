"""The ways in which a point ends without a value. Back ends and benchmarks raise these."""

from peakflow.lake.schema import Status


class PointError(Exception):
    status = Status.FAILED


class CompileError(PointError):
    def __init__(self, log: str) -> None:
        first = next((line for line in log.splitlines() if "error" in line), "")
        super().__init__(f"the kernel does not compile: {first.strip()}\n{log}")


class Unsupported(PointError):
    """The device or its API lacks what the point needs, tonight and every night."""

    status = Status.UNSUPPORTED


class WrongResult(PointError):
    status = Status.WRONG


class Implausible(PointError):
    status = Status.IMPLAUSIBLE


class Busy(PointError):
    status = Status.BUSY


class Disturbed(PointError):
    status = Status.DISTURBED
