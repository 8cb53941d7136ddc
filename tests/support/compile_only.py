"""A device that compiles its kernels for hardware that is not here, and runs nothing."""

import os
import shutil
import subprocess
import tempfile
from contextlib import suppress
from dataclasses import replace
from importlib.util import find_spec
from pathlib import Path

import numpy as np

from peakflow.backends.arguments import Parameter
from peakflow.backends.device import Buffer, Device, Kernel
from peakflow.backends.source import opencl_options
from peakflow.measure.child import Job
from peakflow.outcomes import CompileError, Unsupported, WrongResult
from tests.support.bench import point

CLANG = next(filter(shutil.which, ["clang-19", "clang-18", "clang-20", "clang-21", "clang-22"]), None)
_OPENCL = {"gfx942": (0x1002, {"fp64", "fp16", "image"}), "arc": (0x8086, {"fp16", "image"})}


def can_compile_for(target):
    if target in _OPENCL:
        return CLANG if target == "gfx942" else shutil.which("ocloc")
    if not find_spec("cuda"):
        return False
    from peakflow.backends import nvrtc

    return nvrtc.supports(int(target[3:]))


def _cpu_seconds():
    """Of this process and the compilers that it ran. Other programs' load does not count."""
    return sum(os.times()[:4])


class Idle(Kernel):
    has_local_parameters = False

    def _bind(self, *_, **__):
        return lambda: None


class Unchecked(Idle):
    def bind(self, *_, **__):
        return lambda: None


class CompileOnly(Device):
    def __init__(self, cpu, target):
        """`target` is such as sm_90, or else gfx942 or arc."""
        # A search is cached by the device's name, and one for another target would leave its candidates uncompiled.
        gpu = {"kind": "gpu", "name": target, "local_memory_bytes": 49152, "max_group_size": 1024, "simd_bytes": 4}
        if target in _OPENCL:
            gpu["vendor_id"], features = _OPENCL[target]
        else:
            gpu |= {"backend": "cuda", "compute_capability": (capability := int(target[3:]))}
            features = {"fp64", "fp16", "image", *["int8_dot"] * (capability >= 61), *["bf16"] * (capability >= 80)}
        super().__init__(replace(cpu, features=frozenset(features), **gpu))
        self.target, self.compiled, self.seconds = target, {}, {}

    def _build(self, program, name):
        began = _cpu_seconds()
        if self.info.backend == "opencl":
            if program not in self.seconds:
                self._compile_opencl(program)
                self.seconds[program] = _cpu_seconds() - began
            self.compiled[name] = program
            return Unchecked(self.info, name, [Parameter()], self.info.max_group_size)
        from peakflow.backends import nvrtc

        self.compiled[name] = compiled = nvrtc.build(program, self.info.compute_capability)
        self.seconds.setdefault(program, _cpu_seconds() - began)
        assert compiled.cubin.startswith(b"\x7fELF")
        return Idle(self.info, name, compiled.parameters(name), self.info.max_group_size)

    def _compile_opencl(self, program):
        options = opencl_options(self.info, program)
        if self.target == "gfx942":
            options.append("-D__OPENCL_VERSION__=200")  # as ROCm does
            command = [CLANG, "-c", "-O3", "--target=amdgcn-amd-amdhsa", "-mcpu=gfx942", "-nogpulib", *options, "k.cl"]
        else:
            command = [
                "ocloc",
                "compile",
                "-device",
                "dg2",
                "-file",
                "k.cl",
                "-options",
                " ".join(["-w", *options]),
            ]
        with tempfile.TemporaryDirectory() as folder:
            Path(folder, "k.cl").write_text(program)
            if (done := subprocess.run(command, cwd=folder, capture_output=True, text=True)).returncode:
                raise CompileError(done.stdout + done.stderr)

    def _allocate(self, nbytes, *_):
        return Buffer(0, nbytes, lambda: None)

    def image(self, buffer, *_):
        return self._allocate(buffer.nbytes)

    def _pin(self, _, nbytes):
        return np.empty(nbytes, np.uint8)

    def _nothing(self, *_, **__):
        pass

    upload = download = upload_rect = download_rect = copy = order = finish = elapsed = _nothing


def compile_points(device, points):
    for name, axes in points:
        found = point(device.info, name, **axes | ({"precision": "fp32"} if name == "burn" else {}))  # no cuBLAS
        with suppress(Unsupported, WrongResult), device.scope():
            trial = found.benchmark.prepare(device, **Job.of(found).params)
            trial.poison()
            trial.check(1)
