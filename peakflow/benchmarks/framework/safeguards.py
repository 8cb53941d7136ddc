"""Extra checks for a user's benchmark, which our tests have never run. None of them is timed."""

import inspect
import math
import traceback
from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace
from functools import partial
from numbers import Real
from pathlib import Path
from typing import Any, TypeVar

from peakflow.backends.device import Device
from peakflow.benchmarks.framework.axes import Params
from peakflow.benchmarks.framework.definition import Prepare, Trial, file_of
from peakflow.benchmarks.framework.guards import GuardedDevice
from peakflow.outcomes import PointError, WrongResult

T = TypeVar("T")

_CALLS = {
    "run": ([1], "of the number of repeats, such as repeated(launch)"),
    "poison": ([], "without arguments, such as out.poison"),
    "check": ([1], "of the number of repeats, such as out.check"),
}


def safeguarded(prepare: Prepare, device: Device, axes: Params) -> Trial:
    call = partial(_call, file_of(prepare))
    guarded = GuardedDevice(device)
    trial = call(partial(prepare, guarded, **axes))
    guarded.is_preparing = False
    _validate(trial)
    return replace(
        trial,
        work=float(trial.work),  # a NumPy integer could overflow
        max_repeats=1 if _ignores_repeats(trial) else trial.max_repeats,
        run=partial(call, trial.run),
        poison=partial(call, trial.poison),
        check=partial(call, _check, trial, guarded),
    )


def explain(error: BaseException, file: Path, shown_as: str) -> str:
    """The error, with the last line of a user's file that led to it."""
    lines = [frame.lineno for frame in traceback.extract_tb(error.__traceback__) if Path(frame.filename) == file]
    return f"{shown_as}{f', line {lines[-1]}' if lines else ''}: {type(error).__name__}: {error}"


def _call(file: Path, function: Callable[..., T], *arguments: Any) -> T:
    try:
        return function(*arguments)
    except PointError:
        raise
    except (Exception, SystemExit) as error:
        raise PointError(explain(error, file, file.name)) from None


def _validate(trial: object) -> None:
    if not isinstance(trial, Trial):
        raise PointError(f"the benchmark's function must return a Trial, not {type(trial).__name__}")
    work: object = trial.work
    if not isinstance(work, Real) or not 0 < float(work) < math.inf:
        raise PointError(f"the Trial's work must be a number above 0, not {work!r}")
    for name, (arguments, advice) in _CALLS.items():
        try:
            with suppress(ValueError):  # a compiled function may have no signature
                inspect.signature(getattr(trial, name), follow_wrapped=False).bind(*arguments)
        except TypeError:
            raise PointError(f"the Trial's {name} must be a function {advice}") from None


def _ignores_repeats(trial: Trial) -> bool:
    """Such a run would be credited with work that it never did. A run that does count fails on a non-number."""
    run: Callable[[Any], object] = trial.run
    return not (trial.in_place or trial.stopwatch) and _passes(run, object())


def _check(trial: Trial, device: GuardedDevice, repeats: int) -> None:
    device.require_intact_guards()
    try:
        trial.check(repeats)
    except AssertionError as error:
        raise WrongResult(" ".join(str(error).split()) or "an assertion of the check failed") from None
    trial.poison()
    device.finish()
    if _passes(trial.check, repeats):  # a correct check may pass too, if its poison also resets a host's count
        with device.scrambled():
            if _passes(trial.check, repeats):
                raise PointError("the check proves nothing: it must raise WrongResult after poison, and for NaN too")


def _passes(function: Callable[[T], object], argument: T) -> bool:
    try:
        function(argument)
    except Exception:
        return False
    return True
