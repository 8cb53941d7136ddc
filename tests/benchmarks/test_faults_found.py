"""The memory test and the burn on real devices, with one bit changed behind their backs."""

from functools import partial

from peakflow.benchmarks import catalogue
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
