"""Every CUDA kernel compiles with NVRTC, as its benchmark configures it. This needs no GPU."""

import re
from contextlib import suppress
from dataclasses import replace

import numpy as np
import pytest

from peakflow.backends import source
from peakflow.backends.device import Buffer, Device, Kernel
from peakflow.benchmarks import catalogue
from peakflow.measure.child import Job
from peakflow.outcomes import PointError, Unsupported, WrongResult
from peakflow.sweeps.points import Point
from tests.benchmarks.test_benchmarks import POINTS
from tests.benchmarks.test_own_kernels import BENCHMARKS
from tests.support.bench import point

nvrtc = pytest.importorskip("peakflow.backends.nvrtc", reason="NVRTC comes with the dev and cuda extras")


class Idle(Kernel):
    has_local_parameters = False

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
        self.compiled[name] = compiled = nvrtc.build(program, self.info.compute_capability)
        assert compiled.cubin.startswith(b"\x7fELF")
        return Idle(self.info, name, compiled.parameters(name), self.info.max_group_size)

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
        found = point(device.info, name, **axes)
        with suppress(Unsupported, WrongResult), device.scope():
            trial = found.benchmark.prepare(device, **Job.of(found).params)
            trial.poison()
            trial.check(1)


@pytest.fixture(autouse=True)
def search_by_compiling_every_candidate(monkeypatch):
    monkeypatch.setattr("peakflow.benchmarks.framework.search.cached", lambda kind, key, search: search())
    monkeypatch.setattr("peakflow.benchmarks.framework.search.SECONDS_EACH", 0)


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
        nvrtc.build('extern "C" __global__ void k() { undeclared_thing(); }', 90)


def prepare_own(cpu, name, **axes):
    device, found = CompileOnly(cpu, 90), Point(BENCHMARKS[name], axes).completed(cpu)
    device.own_kernels = found.benchmark.own_kernels
    found.benchmark.prepare(device, **found.params)
    return set(device.compiled)


def test_a_users_cuda_kernels_take_their_arguments(cpu):
    assert prepare_own(cpu, "lab.transpose") | prepare_own(cpu, "lab.sum") == {"transpose", "add_groups"}


@pytest.mark.parametrize(
    ("mistake", "reason"),
    [
        ("scalar_width", "must be an integer of 4 bytes, not np.uint64"),
        ("scalar_kind", "must be an integer of 4 bytes, not np.float32"),
        ("missing_argument", "takes 3 arguments, and got 2"),
        ("kernel_name", "did you mean 'double_up'"),
        ("syntax", 'compile: double.cl(3): error: identifier "two" is undefined'),
    ],
)
def test_a_users_mistake_is_named_before_cuda_sees_it(cpu, mistake, reason):
    with pytest.raises(PointError, match=re.escape(reason)):
        prepare_own(cpu, "lab.double", mistake=mistake)


def test_a_kernel_whose_name_cpp_has_changed_is_explained():
    with pytest.raises(PointError, match='declare it extern "C"'):
        nvrtc.build("__global__ void scale(float *x) { *x *= 2; }", 90).parameters("scale")


def test_a_benchmark_names_its_kernels_so_that_a_change_to_them_is_noticed():
    named = {file for benchmark in catalogue().values() for file in benchmark.kernels}
    assert named | {"pattern.cl", "hold.cu"} == {
        path.name for path in source.KERNELS.iterdir() if path.suffix in (".cl", ".cu")
    }
