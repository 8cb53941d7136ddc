"""Builds PyCUDA, which PyPI has only as source, with no CUDA toolkit and no GPU."""

import os
import platform
import shlex
import shutil
import subprocess
import sysconfig
import tarfile
from pathlib import Path

from peakflow.display.terminal import notify
from peakflow.errors import PeakflowError
from peakflow.install.packages import requirements
from peakflow.install.pip import pip
from peakflow.system.scratch import scratch_folder

# The oldest that peakflow supports. The wheel then works with every driver from 525 on, also under CUDA 13.
_HEADERS = "nvidia-cuda-runtime-cu12==12.0.*", "nvidia-cuda-profiler-api-cu12==12.0.*"
# PyCUDA's copy of Boost is older than C++17, and Clang from version 20 refuses it.
_FOR_OLD_BOOST = "-std=c++14", "-Wno-enum-constexpr-conversion"
_ZIG = "ziglang==0.13.*"


def build_pycuda(folder: Path, glibc: str | None = None) -> Path:
    """With `glibc`, the wheel runs where that is the C library's version. Zig's compiler can build for any."""
    if not Path(sysconfig.get_path("include"), "Python.h").exists():
        raise PeakflowError("building PyCUDA needs Python's headers (python3-dev, or python3-devel on RHEL)")
    with scratch_folder() as scratch:
        if os.statvfs(scratch).f_flag & os.ST_NOEXEC:
            raise PeakflowError(
                f"the build cannot run programs in {scratch.parent} (noexec): set TMPDIR to another folder"
            )
        notify("building PyCUDA, which takes a few minutes")
        pip("install", "--no-deps", "--target", scratch / "headers", *_HEADERS)
        pip("download", "--no-deps", "--no-binary", "pycuda", "--dest", scratch, requirements("cuda")["pycuda"])
        if not glibc and (own := _own_compiler()):
            try:
                return _build(scratch, own, folder)
            except PeakflowError as error:
                notify(f"{error}\n{own[0]} could not build PyCUDA; trying Zig's compiler")
        return _build(scratch, _zig(scratch, glibc or platform.libc_ver()[1]), folder)


def _own_compiler() -> list[str]:
    """CXX may hold several words, as in `ccache g++`."""
    command = os.environ.get("CXX", "").split() or ["g++"]
    return command if shutil.which(command[0]) else []


def _zig(scratch: Path, glibc: str) -> list[str]:
    pip("install", "--no-deps", "--target", scratch / "zig", _ZIG)
    target = f"{platform.machine()}-linux-gnu.{glibc}"
    return ["env", f"ZIG_GLOBAL_CACHE_DIR={scratch}", str(scratch / "zig/ziglang/zig"), "c++", "-target", target]


def _build(downloads: Path, command: list[str], folder: Path) -> Path:
    with scratch_folder(downloads) as scratch:
        with tarfile.open(next(downloads.glob("pycuda-*.tar.gz"))) as archive:
            archive.extraction_filter = getattr(tarfile, "data_filter", None)  # from Python 3.11.4
            archive.extractall(scratch / "source")
        source = next(scratch.glob("source/*"))
        # setuptools takes only the first word for the compiler in some of its commands.
        (compiler := scratch / "c++").write_text(f'#!/bin/sh\nexec {shlex.join(command)} "$@"\n')
        compiler.chmod(0o755)
        _configure(source, downloads / "headers", _driver_stub(compiler))
        tools = dict.fromkeys(("CC", "CXX"), shlex.quote(str(compiler)))
        tools |= dict.fromkeys(("LDSHARED", "LDCXXSHARED"), f"{tools['CXX']} -shared")
        pip("wheel", "--no-deps", "--wheel-dir", scratch / "built", source, environment=os.environ | tools)
        return Path(shutil.copy(next(scratch.glob("built/*.whl")), folder))


def _driver_stub(compiler: Path) -> Path:
    """The linker needs only the driver's name. Its functions are found when the wheel is used."""
    stub, empty = compiler.with_name("libcuda.so"), compiler.with_name("empty.cpp")
    empty.touch()
    line = [str(compiler), "-shared", "-Wl,-soname,libcuda.so.1", "-o", str(stub), str(empty)]
    done = subprocess.run(line, capture_output=True, text=True, errors="replace", check=False)
    if done.returncode:
        raise PeakflowError(f"the C++ compiler does not work: {done.stderr.strip()}")
    return stub


def _configure(source: Path, headers: Path, stub: Path) -> None:
    settings = {
        "CUDA_INC_DIR": [str(one.parent) for name in ("cuda.h", "cudaProfiler.h") for one in headers.rglob(name)],
        "CUDA_ROOT": str(stub.parent),
        "CUDADRV_LIB_DIR": [str(stub.parent)],
        "CUDA_ENABLE_CURAND": False,
        "CXXFLAGS": ["-g0", "-w", *_FOR_OLD_BOOST],
        "LDFLAGS": ["-s", "-Wl,--no-as-needed", str(stub)],
    }
    (source / "siteconf.py").write_text("".join(f"{name} = {value!r}\n" for name, value in settings.items()))
