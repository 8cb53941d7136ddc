"""The memory test and the burn on real devices, with one bit changed behind their backs."""

from dataclasses import replace
from functools import partial
from types import SimpleNamespace

import pytest

from peakflow.benchmarks import catalogue
from peakflow.benchmarks.compute import compute
from peakflow.outcomes import Unsupported
from peakflow.sweeps.reader import load_sweep
from peakflow.units import MIB
from tests.support.bench import measure
from tests.support.fake_node.work import planted


def with_fault(name, fault, device, **params):
    device.kernel = lambda file, kernel, defines: planted(device, real(file, kernel, defines), kernel, fault)
    real = partial(type(device).kernel, device)
    try:
        return catalogue()[name].prepare(device, **params)
    finally:
        del device.kernel


def test_one_wrong_byte_is_found_and_placed(info):
    size = {"size": 8 * MIB} if info.is_cpu else {}
    outcome = measure(info, "memory.test", partial(with_fault, "memory.test", "wrong_byte"), **size)
    assert outcome["status"] == "wrong"
    assert outcome["reason"].startswith("memory gave 1 wrong word; the first place is byte 1,003 of")
    assert outcome["tested_bytes"] >= size.get("size", 0.98 * info.memory_bytes)


def test_one_wrong_product_in_the_middle_of_a_burn_is_found(info):
    size = {"size": 64} if info.is_cpu else {}
    outcome = measure(info, "burn", partial(with_fault, "burn", "errs_once"), duration=2, **size)
    assert outcome["status"] == "wrong"
    assert "1 block of 16 bytes differed from the reference, first in product 50 of" in outcome["reason"]


def as_on_blackwell(kind, device, width):
    device.kernel = lambda file, name, defines: type(device).kernel(device, file, name, {**defines, "AS_PTX": 1})
    try:
        return compute(kind, device, width)
    finally:
        del device.kernel


@pytest.mark.parametrize("kind", ["int32", "int16", "int8"])
def test_blackwells_integer_steps_are_right_on_any_nvidia_gpu(info, kind):
    if not info.compute_capability:
        pytest.skip("they are written in PTX")
    assert measure(info, f"compute.{kind}", partial(as_on_blackwell, kind))["status"] == "ok"


def test_a_b200_measures_mma_under_its_own_name(cpu):
    b200 = replace(cpu, backend="cuda", compute_capability=100)
    points = load_sweep("health").only(["matrix.*"]).points(b200)
    assert [point.params["instruction"] for point in points] == ["fastest", "mma"]
    with pytest.raises(Unsupported, match="tcgen05"):
        points[0].benchmark.prepare(SimpleNamespace(info=b200), **points[0].params)
