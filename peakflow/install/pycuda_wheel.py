"""Builds PyCUDA, which PyPI has only as source, with no CUDA toolkit and no GPU."""

import os
import platform
import shlex
import shutil
import subprocess
import sysconfig
import tarfile
from pathlib import Path

from peakflow.errors import PeakflowError
from peakflow.install.pip import pip, requirements
from peakflow.system.scratch import scratch_folder

# The oldest that peakflow supports. The wheel then works with every driver from 525 on, also under CUDA 13.
_HEADERS = "nvidia-cuda-runtime-cu12==12.0.*", "nvidia-cuda-profiler-api-cu12==12.0.*"
# PyCUDA's copy of Boost is older than C++17, and Clang from version 20 refuses it.
_FOR_OLD_BOOST = "-std=c++14", "-Wno-enum-constexpr-conversion"
_ZIG = "ziglang==0.13.*"


def build_pycuda(folder: Path, glibc: str | None = None) -> Path:
    """With `glibc`, the wheel runs where that is the C library's version. Zig's compiler can build for any."""
    if not Path(sysconfig.get_path("include"), "Python.h").exists():
        raise PeakflowError("building PyCUDA needs Python's headers (on Debian and Ubuntu: apt install python3-dev)")
    with scratch_folder() as scratch:
        pip("install", "--no-deps", "--target", scratch / "headers", *_HEADERS)
        pip("download", "--no-deps", "--no-binary", "pycuda", "--dest", scratch, requirements("cuda")["pycuda"])
        with tarfile.open(next(scratch.glob("pycuda-*.tar.gz"))) as archive:
            archive.extraction_filter = getattr(tarfile, "data_filter", None)  # from Python 3.11.4
            archive.extractall(scratch / "source")
        source, compiler = next(scratch.glob("source/*")), _compiler(scratch, glibc)
        # The linker needs only the driver's name. Its functions are found when the wheel is used.
        (scratch / "empty.cpp").touch()
        stub: list[str | Path] = [
            compiler,
            "-shared",
            "-Wl,-soname,libcuda.so.1",
            "-o",
            scratch / "libcuda.so",
            scratch / "empty.cpp",
        ]
        if (done := subprocess.run(stub, capture_output=True, text=True, check=False)).returncode:
            raise PeakflowError(f"the C++ compiler does not work: {done.stderr}")
        settings = {
            "CUDA_INC_DIR": [
                str(header.parent)
                for name in ("cuda.h", "cudaProfiler.h")
                for header in scratch.glob(f"headers/**/{name}")
            ],
            "CUDA_ROOT": str(scratch),
            "CUDADRV_LIB_DIR": [str(scratch)],
            "CUDA_ENABLE_CURAND": False,
            "CXXFLAGS": ["-g0", "-w", *_FOR_OLD_BOOST],
            "LDFLAGS": ["-s", "-Wl,--no-as-needed", str(scratch / "libcuda.so")],
        }
        (source / "siteconf.py").write_text("".join(f"{name} = {value!r}\n" for name, value in settings.items()))
        tools = dict.fromkeys(("CC", "CXX"), str(compiler)) | dict.fromkeys(
            ("LDSHARED", "LDCXXSHARED"), f"{compiler} -shared"
        )
        pip("wheel", "--no-deps", "--wheel-dir", scratch / "built", source, environment=os.environ | tools)
        folder.mkdir(parents=True, exist_ok=True)
        return Path(shutil.copy(next(scratch.glob("built/*.whl")), folder))


def _compiler(scratch: Path, glibc: str | None) -> Path:
    if not glibc and (found := shutil.which(os.environ.get("CXX", "g++"))):
        return Path(found)
    pip("install", "--no-deps", "--target", scratch / "zig", _ZIG)
    target = f"{platform.machine()}-linux-gnu.{glibc or platform.libc_ver()[1]}"
    command = shlex.join([str(scratch / "zig/ziglang/zig"), "c++", "-target", target])
    (script := scratch / "c++").write_text(
        f'#!/bin/sh\nZIG_GLOBAL_CACHE_DIR={shlex.quote(str(scratch))} exec {command} "$@"\n'
    )
    script.chmod(0o755)
    return script
