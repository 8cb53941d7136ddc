"""What a benchmark declares, and what it hands to the timing loop."""

import hashlib
import inspect
import re
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import TypeVar

from peakflow.backends.device import Launch
from peakflow.backends.source import BUILD_OPTIONS, kernel_text
from peakflow.benchmarks.axes import DURATION, Axis, Params

# Raise it when a change to the timing loop, a back end or a shared helper moves readings.
TIMING_REVISION = 1


@dataclass(frozen=True)
class Trial:
    """A point that is ready to run."""

    run: Callable[[int], object]  # enqueues so many repeats
    work: float  # in one repeat: operations or bytes for a rate, things timed for a time
    poison: Callable[[], object]  # spoils the outputs, so that only real work can pass the check
    check: Callable[[int], object]  # raises WrongResult unless the outputs are those of so many repeats
    limit: float | None = None  # of the hardware, in the benchmark's unit
    shape: str | None = None
    max_repeats: int = 10_000
    max_samples: int = 200
    in_place: bool = False  # a run changes its own input, so each sample is one repeat after `poison`
    stopwatch: Callable[[], float] | None = None  # does one repeat, and gives the seconds of the part that counts
    stopwatch_timer: str = "host"
    phases: Mapping[str, Launch] = field(default_factory=dict)  # one repeat as steps, to be timed apart
    blas_version: str | None = None


def repeated(launch: Launch) -> Callable[[int], None]:
    def run(repeats: int) -> None:
        for _ in range(repeats):
            launch()

    return run


# Called in the child with the open device, and each axis by name.
Prepare = Callable[..., Trial]
P = TypeVar("P", bound=Prepare)


@dataclass(frozen=True)
class Benchmark:
    name: str
    unit: str
    description: str
    axes: dict[str, Axis]
    timer: Callable[[Params], str]
    resolve: Callable[[Params], Params]
    prepare: Prepare
    kernels: Sequence[str | Path]

    @cached_property
    def method(self) -> str:
        """A digest of the code behind a reading, so that changed code starts a new series."""
        module = Path(inspect.getfile(getattr(self.prepare, "func", self.prepare)))
        files = sorted(module.parent.glob("*.py")) if module.name == "__init__.py" else [module]
        python = re.sub(r'""".*?"""|#[^\n]*', "", "".join(file.read_text() for file in files), flags=re.S)
        kernels = re.sub(r"//[^\n]*", "", "".join(map(kernel_text, ["dialect.h", *self.kernels])))
        code = re.sub(r"\s+", "", f"{python}{kernels}{BUILD_OPTIONS}")
        return f"{TIMING_REVISION}.{hashlib.sha256(code.encode()).hexdigest()[:8]}"


REGISTRY: dict[str, Benchmark] = {}


def benchmark(
    name: str,
    unit: str,
    axes: Sequence[Axis] = (),
    *,
    kernels: Sequence[str | Path] = (),
    timer: str | Callable[[Params], str] = "device",
    resolve: Callable[[Params], Params] = dict,
    description: str | None = None,
) -> Callable[[P], P]:
    """Register a function that prepares a `Trial`. Its docstring is the description.

    `resolve` fills in axes that follow from others, and raises ValueError for an impossible combination.
    """

    def register(prepare: P) -> P:
        REGISTRY[name] = Benchmark(
            name=name,
            unit=unit,
            description=" ".join((description or prepare.__doc__ or "").split()),
            axes={axis.name: axis for axis in (*axes, DURATION)},
            timer=timer if callable(timer) else lambda _: timer,
            resolve=resolve,
            prepare=prepare,
            kernels=kernels,
        )
        return prepare

    return register
