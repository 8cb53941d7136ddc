"""The benchmarks, a module to each family. A module registers its own with `@benchmark`."""

import fnmatch
from collections.abc import Sequence
from importlib import import_module
from pkgutil import iter_modules

from peakflow.backends.arguments import LocalMemory
from peakflow.backends.device import Device
from peakflow.benchmarks.framework.axes import byte_size, choice, count, scalar, tuning
from peakflow.benchmarks.framework.definition import REGISTRY, Benchmark, Trial, benchmark, repeated
from peakflow.benchmarks.framework.output import Output
from peakflow.benchmarks.framework.own import from_packages
from peakflow.errors import UsageError, suggest
from peakflow.outcomes import Unsupported, WrongResult

# What a benchmark is written with; see docs/own-benchmarks.md.
__all__ = [
    "Device", "LocalMemory", "Output", "Trial", "Unsupported", "WrongResult", "benchmark", "byte_size", "choice",
    "count", "repeated", "scalar", "tuning",
]  # fmt: skip


def catalogue() -> dict[str, Benchmark]:
    for module in iter_modules(__path__):
        import_module(f"{__name__}.{module.name}")
    return dict(sorted((from_packages() | REGISTRY).items()))


def matching(names: Sequence[str], patterns: Sequence[str], among: str = "") -> list[str]:
    """The names that match any pattern, or all if there is none. A pattern that matches nothing is a mistake."""
    for pattern in patterns:
        if not fnmatch.filter(names, pattern.lower()):
            raise UsageError(f"no benchmark {among}matches {pattern!r}; {suggest(pattern, names)}")
    return [name for name in names if not patterns or any(fnmatch.fnmatch(name, p.lower()) for p in patterns)]
