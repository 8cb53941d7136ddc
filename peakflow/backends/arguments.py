"""What a launch is given, checked against what its kernel takes. Drivers check little, and say less."""

import operator
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from enum import StrEnum
from typing import Any, NamedTuple

import numpy as np

from peakflow.outcomes import PointError


@dataclass(eq=False)
class Buffer:
    handle: Any  # what a kernel is passed
    nbytes: int
    free: Callable[[], object]


@dataclass(frozen=True)
class LocalMemory:
    """For a `__local` pointer in OpenCL, and for the `extern __shared__` array in CUDA."""

    nbytes: int

    def __post_init__(self) -> None:
        if operator.index(self.nbytes) < 1:
            raise ValueError("local memory takes 1 byte or more")


Argument = Buffer | LocalMemory | np.generic
Shape = tuple[int, ...]


class Kind(StrEnum):
    BUFFER, LOCAL, FLOAT, INTEGER = "a buffer", "LocalMemory(nbytes)", "a float", "an integer"


class Parameter(NamedTuple):
    """As much as a compiler tells of one."""

    kinds: tuple[Kind, ...] = ()  # any, if empty
    nbytes: int | None = None

    def takes(self, argument: Argument) -> bool:
        if isinstance(argument, np.generic):
            kind, nbytes = Kind.INTEGER if argument.dtype.kind in "iub" else Kind.FLOAT, argument.nbytes
        else:
            kind, nbytes = Kind.BUFFER if isinstance(argument, Buffer) else Kind.LOCAL, 8
        return (not self.kinds or kind in self.kinds) and self.nbytes in (None, nbytes)

    def __str__(self) -> str:
        width = f" of {self.nbytes} bytes" if self.nbytes else ""
        return f"{' or '.join(self.kinds) or 'a value'}{width}"


def describe(argument: Argument) -> str:
    if isinstance(argument, np.generic):
        return f"np.{argument.dtype.name}"
    return Kind.BUFFER if isinstance(argument, Buffer) else "local memory"


def require_match(kernel: str, parameters: Sequence[Parameter], arguments: Sequence[Argument]) -> None:
    if len(arguments) != len(parameters):
        raise PointError(f"the kernel {kernel} takes {len(parameters)} arguments, and got {len(arguments)}")
    for number, (parameter, argument) in enumerate(zip(parameters, arguments, strict=True), 1):
        if not isinstance(argument, Argument):
            raise PointError(
                f"the kernel's argument {number} has the type {type(argument).__name__}: pass a buffer, "
                "or a NumPy scalar of the kernel's type such as np.float32(2)"
            )
        if not parameter.takes(argument):
            raise PointError(f"argument {number} of the kernel {kernel} must be {parameter}, not {describe(argument)}")


def shapes(groups: int | Shape, group_size: int | Shape) -> tuple[Shape, Shape]:
    """Both with the same number of dimensions."""
    if type(groups) is int and type(group_size) is int and min(groups, group_size) > 0:  # some binds are timed
        return (groups,), (group_size,)
    grid, group = _shape("groups", groups), _shape("group_size", group_size)
    dimensions = max(len(grid), len(group))
    return padded(grid, dimensions), padded(group, dimensions)


def padded(shape: Shape, dimensions: int = 3) -> Shape:
    return shape + (1,) * (dimensions - len(shape))


def _shape(name: str, given: int | Shape) -> Shape:
    try:
        shape = tuple(map(operator.index, given if isinstance(given, tuple | list) else [given]))
    except TypeError:
        shape = ()
    if not 1 <= len(shape) <= 3 or min(shape) < 1:
        raise PointError(f"a launch's {name} cannot be {given!r}: give one to three whole numbers, from 1")
    return shape
