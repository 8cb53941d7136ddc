"""Every CUDA kernel compiles with NVRTC, as its benchmark configures it. This needs no GPU."""

import re

import pytest

from peakflow.backends import source
from peakflow.benchmarks import catalogue
from peakflow.outcomes import PointError
from peakflow.sweeps.points import Point
from tests.benchmarks.test_benchmarks import POINTS
from tests.benchmarks.test_own_kernels import BENCHMARKS
from tests.support.compile_only import CompileOnly, can_compile_for, compile_points

nvrtc = pytest.importorskip("peakflow.backends.nvrtc", reason="NVRTC comes with the dev and cuda extras")


@pytest.fixture(autouse=True)
def search_by_compiling_every_candidate(monkeypatch):
    monkeypatch.setattr("peakflow.benchmarks.framework.search.cached", lambda kind, key, search: search())
    monkeypatch.setattr("peakflow.benchmarks.framework.search.SECONDS_EACH", 0)


def test_every_kernel_compiles_for_hopper(cpu):
    device = CompileOnly(cpu, "sm_90")
    pipelined = {"size": 512, "precision": "complex128", "memory": "pipelined", "beta": 1.0}
    compile_points(device, [*POINTS, ("gemm.roundtrip", pipelined)])
    device.kernel("hold.cu", "hold", {})
    text = "".join(path.read_text() for path in source.KERNELS.iterdir() if path.suffix in (".cl", ".cu"))
    declared = set(re.findall(r"(?:KERNEL\(\w+\)|, 1\))\s+(\w+)\(", text)) - {"name"} | {"pack_a", "pack_b"}
    assert set(device.compiled) == declared


@pytest.mark.parametrize("capability", [75, 80, 89, 120])
def test_kernels_that_differ_by_architecture_compile(cpu, capability):
    device = CompileOnly(cpu, f"sm_{capability}")
    chosen = [(n, a) for n, a in POINTS if a.get("instruction") == "mma" or (n, a.get("width")) == ("compute.bf16", 2)]
    compile_points(device, chosen + [("gemm.kernel", {"size": 8, "precision": "fp64"})] * (capability == 75))
    assert "products" in device.compiled


@pytest.mark.parametrize("target", ["sm_100", "sm_120", "gfx942", "arc"])
def test_a_sample_compiles_for_hardware_that_we_lack(cpu, target):
    if not can_compile_for(target):
        pytest.skip(f"no compiler for {target}")
    device = CompileOnly(cpu, target)
    names = "compute.int32", "compute.int16", "compute.int8_dot", "memory.read", "memory.test"
    compile_points(device, [(name, axes) for name, axes in dict(POINTS).items() if name in names])
    assert {"chains", "stream_read", "compare_pattern"} <= set(device.compiled)


def test_a_compile_error_carries_the_compilers_log():
    with pytest.raises(PointError, match="undeclared_thing"):
        nvrtc.build('extern "C" __global__ void k() { undeclared_thing(); }', 90)


def prepare_own(cpu, name, **axes):
    device, found = CompileOnly(cpu, "sm_90"), Point(BENCHMARKS[name], axes).completed(cpu)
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
