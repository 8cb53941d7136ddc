"""The ways in which a point ends without a value. Back ends and benchmarks raise these."""

from peakflow.lake.schema import Status


class PointError(Exception):
    status = Status.FAILED


class Unsupported(PointError):
    """The device or its API lacks what the point needs, tonight and every night."""

    status = Status.UNSUPPORTED


class WrongResult(PointError):
    status = Status.WRONG


class Implausible(PointError):
    status = Status.IMPLAUSIBLE
