"""Every benchmark on real devices: it passes its check, and its check notices work that was not done."""

from dataclasses import replace
from unittest.mock import patch

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from peakflow.benchmarks import catalogue, compute, matrix
from peakflow.benchmarks.framework.dtypes import dtype_of
from peakflow.benchmarks.framework.pattern import PERIOD, Pattern
from peakflow.benchmarks.launch import Launches
from peakflow.measure.child import Job
from peakflow.outcomes import Unsupported, WrongResult
from peakflow.units import MIB
from tests.support.bench import measure, on_device, point

ODD_SIZE = 3 * MIB + 4099
POINTS = [
    *((f"compute.{kind}", {"width": width}) for kind in compute.KINDS for width in (1, 2, 16)),
    *(
        (f"matrix.{kind}", {"accumulate": accumulate, "instruction": instruction})
        for kind, accumulators in matrix.ACCUMULATORS.items()
        for accumulate in accumulators
        for instruction in ("fastest", "mma")
    ),
    ("matrix.fp8", {"format": "e5m2"}),
    *(
        (f"memory.{kind}", {"width": width, "size": size})
        for kind in ("read", "write", "copy", "triad")
        for width, size in ((1, 4096), (4, ODD_SIZE), (16, 512 * MIB + 64))
    ),
    *(("memory.local", {"width": width}) for width in (1, 4, 16)),
    ("memory.image", {"size": 9 * MIB}),
    *(("memory.latency", {"size": size}) for size in (4096, ODD_SIZE)),
    *(
        (f"transfer.{way}", {"memory": memory, "access": access, "blocking": blocking, "size": size})
        for way in ("h2d", "d2h")
        for memory in ("pageable", "pinned", "write_combined")
        for access, blocking, size in (("direct", False, ODD_SIZE), ("direct", True, 3), ("mapped", True, 400_001))
    ),
    *((f"transfer.{kind}", {"size": ODD_SIZE}) for kind in ("duplex", "d2d", "peer", "map", "unmap")),
    ("launch.dispatch", {}),
    ("launch.roundtrip", {}),
    *(
        (f"vector_add.{kind}", {"dtype": dtype, "size": size})
        for kind in ("kernel", "readback", "launches")
        for dtype, size in (("fp32", 1), ("int32", 100_003))
    ),
    ("memory.test", {"size": ODD_SIZE}),
    ("burn", {"size": 128, "duration": 1}),
    ("gemm.kernel", {"size": 67}),
    ("gemm.roundtrip", {"size": 67, "pad": 3, "beta": 1.0}),
]
FIRST_OF_EACH = list({name: (name, axes) for name, axes in reversed(POINTS)}.values())


def name_of(value):
    return value if isinstance(value, str) else ",".join(map(str, value.values()))


def is_offered(info, name, axes):
    """What each back end should be able to run, stated apart from the code under test."""
    is_cuda = info.backend == "cuda"
    if name.startswith("compute."):
        needs = {"fp64": "fp64", "fp16": "fp16", "mixed": "fp16", "bf16": "bf16", "int8_dot": "int8_dot"}
        kind = name.removeprefix("compute.")
        return not is_cuda if kind == "int24" else kind not in needs or needs[kind] in info.features
    if name == "transfer.peer":  # It names no peer here.
        return False
    cuda_only = name.startswith("matrix.") or axes.get("memory") == "write_combined"
    opencl_only = name in ("transfer.map", "transfer.unmap", "launch.dispatch") or axes.get("access") == "mapped"
    return not (opencl_only if is_cuda else cuda_only)


def check_results(device, prepare, params):
    """Whether the check passes after no work, and after the work."""

    def passes(repeats):
        device.finish()
        try:
            trial.check(repeats)
        except WrongResult:
            return False
        return True

    try:
        trial = prepare(device, **params)
        trial.poison()
        trial.stopwatch() if trial.stopwatch else trial.run(1)
    except Unsupported as error:
        return str(error)
    repeats = 1 if trial.in_place else 3
    device.finish()
    trial.poison()
    without_work = passes(repeats)
    trial.poison()
    trial.run(repeats)
    return without_work, passes(repeats)


def test_every_benchmark_is_covered():
    assert {name for name, _ in POINTS} == set(catalogue())


@pytest.mark.parametrize(("name", "axes"), POINTS, ids=name_of)
def test_only_real_work_passes_the_check(info, name, axes):
    offered = is_offered(info, name, axes)
    found = point(info, name, **axes)
    outcome = on_device(info, check_results, found.benchmark.prepare, Job.of(found).params)
    idle_passes = name.startswith("launch.")  # there, no launch made and none counted do agree
    assert outcome == (idle_passes, True) if offered else isinstance(outcome, str)


def check_results_with_a_gpus_walk(device, prepare, params):
    with patch.object(device, "info", replace(device.info, kind="gpu")):
        return check_results(device, prepare, params)


@settings(max_examples=30)
@given(
    name=st.sampled_from(["memory.read", "memory.copy"]), size=st.integers(4096, 100_000) | st.integers(4096, 4 * MIB)
)
def test_a_gpus_shifted_passes_each_cover_the_array(info, name, size):
    found = point(info, name, size=size)
    assert on_device(info, check_results_with_a_gpus_walk, found.benchmark.prepare, found.params) == (False, True)


def lose_a_launch(device):
    launches = Launches(device)
    launches.round_trips(2)
    launches.launch = lambda: None
    launches.round_trips(1)
    with pytest.raises(WrongResult) as caught:
        launches.check(3)
    return str(caught.value)


def test_a_lost_launch_is_noticed(info):
    assert "off by -1" in on_device(info, lose_a_launch)


@pytest.mark.parametrize(("name", "axes"), FIRST_OF_EACH, ids=name_of)
def test_the_loop_gives_a_value_or_a_reason(info, name, axes):
    offered = is_offered(info, name, axes)
    row = measure(info, name, **axes)
    if offered:
        assert (row["status"], row.get("reason")) == ("ok", None)
        assert row["value"] == np.median(row["samples"]) > 0
    else:
        assert row["status"] == "unsupported"
        assert row["reason"]


def one_trip_short(device, prepare, params):
    trial = prepare(device, **params)
    trial.run(100)
    try:
        trial.check(101)
    except WrongResult:
        return "noticed"


@pytest.mark.parametrize("name", ["compute.fp32", "compute.int32", "memory.local", "memory.latency"])
def test_a_dropped_iteration_is_noticed(info, name):
    found = point(info, name, **({"size": MIB} if name == "memory.latency" else {}))
    assert on_device(info, one_trip_short, found.benchmark.prepare, found.params) == "noticed"


@pytest.mark.parametrize("kind", compute.KINDS)
def test_the_closed_form_is_what_the_steps_give_in_the_real_type(kind):
    steps, trips, arithmetic = 15, 40, compute.KINDS[kind]
    dtype = dtype_of(arithmetic.dtype)
    starts, multiplier, addends = compute.draw_operands(kind, (8,))
    x = starts.astype(dtype)
    a, *bs = np.append(multiplier, addends[:trips]).astype(dtype)[:, None]
    for b in bs:
        for _ in range(steps):
            x = a * b + x if kind == "mixed" else x * a + b
    if kind in ("int24", "int8_dot"):
        x &= 2**arithmetic.integer_bits - 1
    expected = compute.reference(kind, starts, multiplier, addends[:trips], steps).astype(dtype)
    assert x.tobytes() == expected.tobytes()


def changed_byte_is_found(device, size, place):
    pattern = Pattern.random()
    buffer = pattern.buffer(device, size)
    pattern.check(device, buffer)
    copy = device.get(buffer, np.uint8)
    pattern.check_host(copy)
    copy[place] ^= 1
    found = 0
    for check in (lambda: pattern.check_host(copy), lambda: pattern.check(device, device.put(copy))):
        try:
            check()
        except WrongResult:
            found += 1
    return found


@settings(max_examples=40)
@given(size=st.integers(1, 9) | st.integers(4 * PERIOD - 5, 4 * PERIOD + 5) | st.integers(1, 8 * MIB), data=st.data())
def test_one_wrong_bit_anywhere_fails_a_pattern(info, size, data):
    place = data.draw(st.just(size - 1) | st.integers(0, size - 1))
    assert on_device(info, changed_byte_is_found, size, place) == 2


@pytest.mark.parametrize("name", ["memory.read", "transfer.h2d", "vector_add.kernel"])
def test_a_size_beyond_the_device_is_unsupported(info, name):
    row = measure(info, name, size=2**40)
    assert row["status"] == "unsupported"
    assert "the device has" in row["reason"]
