"""What a benchmark declares, and what it hands to the timing loop."""

import inspect
import re
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass, field
from pathlib import Path
from typing import TypeVar

from peakflow.backends.device import Launch
from peakflow.backends.info import DeviceInfo
from peakflow.benchmarks.framework.axes import DURATION, Axis, Params, with_parsed_default
from peakflow.benchmarks.framework.versions import Version, digest, parse_version
from peakflow.lake.schema import PARTS
from peakflow.units import RATES, TIMES


@dataclass(frozen=True)
class Trial:
    """A point that is ready to run."""

    run: Callable[[int], object]  # enqueues so many repeats
    work: float  # in one repeat: operations or bytes for a rate, things timed for a time
    poison: Callable[[], object]  # overwrites the outputs, so that only real work can pass the check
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
    tested_bytes: int | None = None  # of a memory test


def repeated(*launches: Launch) -> Callable[[int], None]:
    """One repeat is each launch in turn."""
    launch = launches[0] if len(launches) == 1 else lambda: [each() for each in launches]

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
    own_kernels: Mapping[str, Path]  # those that lie beside a user's file, by the name that it gives them
    where: Callable[[Params], bool]
    expand: Callable[[DeviceInfo, Params], list[Params]]
    versions: Mapping[str, str]
    digest: str | None  # of a user's code. It tells two benchmarks of one name apart
    part: str | None

    def fingerprint(self) -> tuple[str | None, str]:
        """Changes with the code, also if a kernel was edited after the benchmark was loaded."""
        return self.digest, digest("", self.kernels)


def file_of(prepare: Prepare) -> Path:
    return Path(inspect.getfile(inspect.unwrap(getattr(prepare, "func", prepare))))


REGISTRY: dict[str, Benchmark] = {}
_collected: ContextVar[dict[str, Benchmark]] = ContextVar("collected")


@contextmanager
def collecting() -> Iterator[dict[str, Benchmark]]:
    """Users' benchmarks that are defined inside go here, and not among the built-in ones."""
    token = _collected.set({})
    try:
        yield _collected.get()
    finally:
        _collected.reset(token)


def benchmark(
    name: str,
    unit: str,
    axes: Sequence[Axis] = (),
    *,
    version: Version | None = None,
    kernels: Sequence[str | Path] = (),
    timer: str | Callable[[Params], str] = "device",
    where: Callable[[Params], bool] = lambda _: True,
    resolve: Callable[[Params], Params] = dict,
    expand: Callable[[DeviceInfo, Params], list[Params]] = lambda _, params: [params],
    description: str | None = None,
    part: str | None = None,
) -> Callable[[P], P]:
    """Register a function that prepares a `Trial`. Its docstring is the description.

    `version` changes only when the same hardware would read differently. A user's benchmark may leave it out, and
    then has a digest of its code. `where` leaves the combinations that it rejects out of a sweep. `resolve` fills in
    axes that follow from others, and raises ValueError for an impossible combination. `part` is what it loads: cores,
    tensor, memory, link or host. `expand` turns a point into several, by what a device has.
    """
    _check_declaration(name, unit, axes, timer, part)

    def register(prepare: P) -> P:
        module = file_of(prepare)
        is_built_in = module.is_relative_to(Path(__file__).parents[1])
        python = "" if is_built_in else _python_text(module)
        # Found in the code, so that a kernel cannot be used and left out of the digest by mistake.
        named = dict.fromkeys([*map(str, kernels), *re.findall(r"""["']([^"'\n]+\.c[lu])["']""", python)])
        own = {file: module.parent / file for file in named if (module.parent / file).is_file()}
        used = [*(file for file in kernels if str(file) not in own), *own.values()]
        code = None if is_built_in else digest(python, used)
        registry = REGISTRY if is_built_in else _collected.get(REGISTRY)
        if registry is not REGISTRY and name in registry:
            raise ValueError(f"another benchmark is called {name!r} too; rename one")
        if resolve is dict:  # any other may add arguments
            _check_signature(name, prepare, [axis.name for axis in axes])
        registry[name] = Benchmark(
            name=name,
            unit=unit,
            description=" ".join((description or prepare.__doc__ or "").split()),
            axes={axis.name: axis if is_built_in else with_parsed_default(axis) for axis in (*axes, DURATION)},
            timer=timer if callable(timer) else lambda _: timer,
            resolve=resolve,
            prepare=prepare,
            kernels=used,
            own_kernels=own,
            where=where,
            expand=expand,
            versions=parse_version((code or "") if version is None else version),
            digest=code,
            part=part,
        )
        return prepare

    return register


def _python_text(module: Path) -> str:
    files = sorted(module.parent.glob("*.py")) if module.name == "__init__.py" else [module]
    return "".join(file.read_text(encoding="utf-8-sig") for file in files)


def _check_declaration(name: str, unit: str, axes: Sequence[Axis], timer: object, part: str | None) -> None:
    if not re.fullmatch(r"[a-z0-9_]+(\.[a-z0-9_]+)*", name):
        raise ValueError(f"write the name {name!r} in lower-case letters, digits, _ and dots, such as 'lab.blur'")
    if unit not in RATES | TIMES:
        raise ValueError(f"the unit cannot be {unit!r}; choose from {', '.join(RATES | TIMES)}")
    if not callable(timer) and timer not in ("device", "host"):
        raise ValueError(f"the timer cannot be {timer!r}; choose from device, host")
    if part not in (None, *PARTS):
        raise ValueError(f"the part cannot be {part!r}; choose from {', '.join(PARTS)}")
    for axis in axes:
        if not re.fullmatch(r"[a-z][a-z0-9_]*", axis.name) or axis.name in ("name", "file", "device", DURATION.name):
            raise ValueError(f"an axis cannot be called {axis.name!r}: use another word, in lower case")
        if sum(other.name == axis.name for other in axes) > 1:
            raise ValueError(f"two axes are called {axis.name!r}")


def _check_signature(name: str, prepare: Prepare, names: Sequence[str]) -> None:
    try:
        inspect.signature(prepare, follow_wrapped=False).bind(None, **dict.fromkeys(names))
    except TypeError as error:
        raise ValueError(f"the function of {name} must take ({', '.join(['device', *names])}): {error}") from None
