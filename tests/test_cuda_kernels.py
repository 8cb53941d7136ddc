"""Every CUDA kernel compiles with NVRTC, as its benchmark configures it. This needs no GPU."""

import re
from contextlib import suppress
from dataclasses import replace

import numpy as np
import pytest
from bench import point
from test_benchmarks import POINTS

from peakflow.backends import source
from peakflow.backends.device import Buffer, Device, Kernel
from peakflow.benchmarks import catalogue
from peakflow.outcomes import PointError, Unsupported, WrongResult

nvrtc = pytest.importorskip("peakflow.backends.nvrtc", reason="NVRTC comes with the dev and cuda extras")


class Idle(Kernel):
    def _bind(self, *_, **__):
        return lambda: None


class CompileOnly(Device):
    """Compiles what it is asked to, and runs nothing."""

    def __init__(self, cpu, capability):
        features = {"fp64", "fp16", "int8_dot", "image", *(["bf16"] if capability >= 80 else [])}
        gpu = {"backend": "cuda", "kind": "gpu", "name": "no GPU", "local_memory_bytes": 49152, "max_group_size": 1024}
        super().__init__(replace(cpu, compute_capability=capability, features=frozenset(features), **gpu))
        self.compiled = {}

    def _build(self, program, name):
        self.compiled[name] = nvrtc.cubin(program, self.info.compute_capability)
        assert name.encode() in self.compiled[name]
        return Idle()

    def _allocate(self, nbytes, *_):
        return Buffer(0, nbytes, lambda: None)

    def _image(self, buffer, *_):
        return self._allocate(buffer.nbytes)

    def _pin(self, _, nbytes):
        return np.empty(nbytes, np.uint8)

    def _nothing(self, *_, **__):
        pass

    upload = download = upload_rect = download_rect = copy = order = finish = elapsed = _nothing


def compile_points(device, points):
    for name, axes in points:
        found = point(device.info, name, **axes)
        with suppress(Unsupported, WrongResult), device.scope():
            trial = found.benchmark.prepare(device, **found.params)
            trial.poison()
            trial.check(1)


@pytest.fixture(autouse=True)
def search_by_compiling_every_candidate(monkeypatch):
    monkeypatch.setattr("peakflow.benchmarks.search.cached", lambda kind, key, search: search())
    monkeypatch.setattr("peakflow.benchmarks.search.SECONDS_EACH", 0)


def test_every_kernel_compiles_for_hopper(cpu):
    device = CompileOnly(cpu, 90)
    pipelined = {"size": 512, "precision": "complex128", "memory": "pipelined", "beta": 1.0}
    compile_points(device, [*POINTS, ("gemm.roundtrip", pipelined)])
    device.kernel("hold.cu", "hold", {})
    text = "".join(path.read_text() for path in source.KERNELS.iterdir() if path.suffix in (".cl", ".cu"))
    declared = set(re.findall(r"(?:KERNEL\(\w+\)|, 1\))\s+(\w+)\(", text)) - {"name"} | {"pack_a", "pack_b"}
    assert set(device.compiled) == declared


@pytest.mark.parametrize("capability", [75, 80, 89, 120])
def test_kernels_that_differ_by_architecture_compile(cpu, capability):
    device = CompileOnly(cpu, capability)
    chosen = [(n, a) for n, a in POINTS if a.get("instruction") == "mma" or (n, a.get("width")) == ("compute.bf16", 2)]
    compile_points(device, chosen + [("gemm.kernel", {"size": 8, "precision": "fp64"})] * (capability == 75))
    assert "products" in device.compiled


def test_a_compile_error_carries_the_compilers_log():
    with pytest.raises(PointError, match="undeclared_thing"):
        nvrtc.cubin('extern "C" __global__ void k() { undeclared_thing(); }', 90)


def test_a_benchmark_names_its_kernels_so_that_its_method_covers_them():
    named = {file for benchmark in catalogue().values() for file in benchmark.kernels}
    assert named | {"pattern.cl", "hold.cu"} == {
        path.name for path in source.KERNELS.iterdir() if path.suffix in (".cl", ".cu")
    }
