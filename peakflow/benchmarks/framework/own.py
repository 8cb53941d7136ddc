"""Users' own benchmarks: Python files that a sweep names, and modules that installed packages announce."""

import hashlib
import logging
import sys
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import replace
from functools import cache, partial
from importlib.metadata import entry_points
from importlib.util import find_spec, module_from_spec, spec_from_file_location
from pathlib import Path
from typing import Any

from peakflow.backends.device import Device
from peakflow.backends.source import kernel_text
from peakflow.benchmarks.framework.definition import REGISTRY, Benchmark, Trial, collecting
from peakflow.benchmarks.framework.safeguards import explain, safeguarded
from peakflow.errors import UsageError
from peakflow.outcomes import PointError
from peakflow.system import folders
from peakflow.system.scratch import scratch_folder
from peakflow.system.toml_files import read_text

ENTRY_POINTS = "peakflow.benchmarks"


def from_file(path: Path) -> dict[str, Benchmark]:
    path = path.absolute()
    try:
        found = _portable(path)
    except UsageError:
        raise
    except (Exception, SystemExit) as error:
        raise UsageError(explain(error, path, str(path))) from None
    if not found:
        raise UsageError(f"{path} has no function marked with @benchmark")
    return found


@cache
def from_packages() -> dict[str, Benchmark]:
    found: dict[str, Benchmark] = {}
    for entry in entry_points(group=ENTRY_POINTS):
        try:
            added = _portable(entry.module)
            for name, benchmark in added.items():
                if (found | REGISTRY).get(name, benchmark).digest != benchmark.digest:
                    raise UsageError(f"another benchmark is called {name!r} too")
            found |= added
        except (Exception, SystemExit) as error:  # one broken package must not stop a night's run
            logging.getLogger(__name__).warning("the benchmarks of %s are left out: %r", entry.module, error)
    return found


def pack(path: Path) -> dict[str, str]:
    """The text of a benchmark file and of its kernels, by their names, for a machine that has neither."""
    texts = {path.name: _source(path)}
    for benchmark in from_file(path).values():
        texts |= {name: kernel_text(kernel) for name, kernel in benchmark.own_kernels.items()}
    _require_plain_names(texts)
    return texts


def unpack(name: str, texts: Mapping[str, str]) -> Path:
    """Write what `pack` gave, and return the path of the benchmark file."""
    _require_plain_names(texts)
    folder = folders.node_state() / "benchmarks" / hashlib.sha256(repr(texts).encode()).hexdigest()[:16]
    folder.parent.mkdir(parents=True, exist_ok=True)
    with scratch_folder(folder.parent) as scratch:
        for relative, text in texts.items():
            (file := Path(scratch, "files", relative)).parent.mkdir(parents=True, exist_ok=True)
            file.write_text(text, encoding="utf-8")
        with suppress(OSError):  # an earlier run has put it there
            Path(scratch, "files").rename(folder)
    return folder / Path(name).name


def _require_plain_names(texts: Mapping[str, str]) -> None:
    for name in texts:
        if Path(name).is_absolute() or ".." in Path(name).parts:
            raise UsageError(f"{name} cannot travel to the nodes: keep it in or below its benchmark's folder")


def _source(path: Path) -> str:
    return read_text(path, str(path), f"there is no benchmark file {path}")


def _defined(origin: Path | str) -> dict[str, Benchmark]:
    """Run a file, or a module by its name, and collect its benchmarks."""
    if isinstance(origin, Path):
        spec = spec_from_file_location(f"peakflow_own_{origin.stem}", origin)
    else:
        with collecting():  # this imports the package, which may import the module in its turn
            spec = find_spec(origin)
        if not spec:
            raise ModuleNotFoundError(f"No module named {origin!r}")
    if not spec or not spec.origin:
        raise UsageError(f"{origin} is not Python source: a benchmark's file ends in .py")
    module = sys.modules[spec.name] = module_from_spec(spec)
    with collecting() as found:
        # Not by the loader, whose cache of bytecode misses an edit within the same second.
        exec(compile(_source(Path(spec.origin)), spec.origin, "exec"), module.__dict__)
    return found


_defined_in_child = cache(_defined)


def _portable(origin: Path | str) -> dict[str, Benchmark]:
    """A child cannot import a user's function by name, so it is told where to find it."""
    return {
        name: replace(found, prepare=partial(_prepare, origin, name, found.fingerprint()))
        for name, found in _defined(origin).items()
    }


def _prepare(origin: Path | str, name: str, planned: object, device: Device, /, **axes: Any) -> Trial:
    found = _defined_in_child(origin).get(name)
    if not found or found.fingerprint() != planned:
        raise PointError("its files were edited during the run, so a reading would go to the wrong series")
    return safeguarded(found.prepare, device, axes)
