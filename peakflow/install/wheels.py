"""Collects the wheels for nodes that have no network or compiler."""

import platform
from collections.abc import Sequence
from pathlib import Path

from peakflow.errors import PeakflowError
from peakflow.install import packages
from peakflow.install.cuda import EXTRAS
from peakflow.install.pip import pip
from peakflow.install.pycuda_wheel import build_pycuda
from peakflow.system.scratch import scratch_folder


def collect_wheels(folder: Path, checkout: Path, cuda: int | None, glibc: str, extras: Sequence[str]) -> str:
    """All that a node with this Python and processor needs. Returns the requirement to install there."""
    try:
        folder.mkdir(parents=True, exist_ok=True)
    except OSError as error:
        raise PeakflowError(f"cannot make the folder {folder}: {error.strerror}") from None
    with scratch_folder() as built:
        pip("wheel", "--no-deps", "--wheel-dir", built, checkout.absolute())
        own = next(built.glob("peakflow-*.whl"))
        # First what is ready built, so that a glibc too old for one of them does not cost the minutes of a build.
        libraries = packages.requirements(EXTRAS[cuda]) if cuda else {}
        libraries.pop("pycuda", None)
        _remove_earlier(folder, "peakflow")
        _download(folder, glibc, _with_extras(own, extras), *libraries.values())
        if cuda:
            extras, pycuda = [*extras, EXTRAS[cuda]], build_pycuda(built, glibc)
            _remove_earlier(folder, "pycuda")
            _download(folder, glibc, _with_extras(own, extras), pycuda)
    return _with_extras("peakflow", extras)


def _with_extras(package: str | Path, extras: Sequence[str]) -> str:
    return f"{package}[{','.join(extras)}]" if extras else str(package)


def _remove_earlier(folder: Path, package: str) -> None:
    """pip would keep a file of the same name, although it was built from older source or for a newer glibc."""
    for wheel in folder.glob(f"{package}-*.whl"):
        wheel.unlink()


def _download(folder: Path, glibc: str, *wanted: str | Path) -> None:
    machine, newest = platform.machine(), int(glibc.partition(".")[2])
    tags = [f"manylinux_2_{minor}_{machine}" for minor in range(newest, 4, -1)]
    tags += [f"manylinux2014_{machine}", f"linux_{machine}"]
    try:
        pip("download", "--only-binary=:all:", "--dest", folder, *(f"--platform={tag}" for tag in tags), *wanted)
    except PeakflowError as error:
        raise PeakflowError(
            f"{error}\nOnly wheels for this Python, {machine} and glibc {glibc} were looked for"
        ) from None
