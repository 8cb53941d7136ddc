"""Users' own benchmarks: Python files that a sweep names, and modules that installed packages announce."""

import hashlib
import logging
import sys
import traceback
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import replace
from functools import cache, partial
from importlib.metadata import entry_points
from importlib.util import find_spec, module_from_spec, spec_from_file_location
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from peakflow import folders
from peakflow.backends.device import Device
from peakflow.backends.source import kernel_text
from peakflow.benchmarks.definition import Benchmark, Trial, collecting
from peakflow.errors import UsageError
from peakflow.toml_files import read_text

ENTRY_POINTS = "peakflow.benchmarks"


def from_file(path: Path) -> dict[str, Benchmark]:
    path = path.absolute()
    try:
        found = _portable(path)
    except UsageError:
        raise
    except (Exception, SystemExit) as error:
        lines = [frame.lineno for frame in traceback.extract_tb(error.__traceback__) if Path(frame.filename) == path]
        where = f", line {lines[-1]}" if lines else ""
        raise UsageError(f"{path}{where}: {type(error).__name__}: {error}") from None
    if not found:
        raise UsageError(f"{path} has no function marked with @benchmark")
    return found


@cache
def from_packages() -> dict[str, Benchmark]:
    found: dict[str, Benchmark] = {}
    for entry in entry_points(group=ENTRY_POINTS):
        try:
            found |= _portable(entry.module)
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
    with TemporaryDirectory(dir=folder.parent) as scratch:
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
    is_file = isinstance(origin, Path)
    spec = spec_from_file_location(f"peakflow_own_{Path(origin).stem}", origin) if is_file else find_spec(str(origin))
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
    return {name: replace(found, prepare=partial(_prepare, origin, name)) for name, found in _defined(origin).items()}


def _prepare(origin: Path | str, name: str, device: Device, /, **axes: Any) -> Trial:
    return _defined_in_child(origin)[name].prepare(device, **axes)
