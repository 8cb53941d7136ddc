"""A lab's benchmarks, for test_own_kernels.py."""

from dataclasses import replace

import numpy as np

from peakflow.benchmarks import LocalMemory, Output, Trial, WrongResult, benchmark, byte_size, count, repeated
from peakflow.benchmarks.framework.axes import Axis

RANDOM = np.random.default_rng(1)


def plain(device, name):
    return device.kernel("plain.cu" if device.info.backend == "cuda" else "plain.cl", name)


@benchmark("lab.transpose", "GB/s", [count("rows", 3e2), count("extra", 0)], timer="host")
def transpose(device, rows, extra):
    columns = 200 + extra
    values = RANDOM.integers(0, 1000, (rows, columns), np.int32)
    out = Output(device, values.T)
    groups = -(-columns // 16), -(-rows // 4)
    arguments = out.buffer, device.put(values), np.uint32(rows), np.uint32(columns)
    launch = plain(device, "transpose").bind(groups, (16, 4), *arguments)
    return Trial(repeated(launch), 2 * values.nbytes, out.poison, lambda n: (out.check(n), 0))


@benchmark("lab.sum", "GB/s", [byte_size("size", "64KiB")], timer="host")
def total(device, size):
    values = RANDOM.integers(1, 1000, size // 4, np.int32)
    out = Output(device, values.sum(dtype=np.int32), start=0)
    launch = plain(device, "add_groups").bind(len(values) // 64, 64, out.buffer, device.put(values), LocalMemory(256))
    return Trial(repeated(launch), size, out.poison, out.check, in_place=True)


@benchmark("lab.counted", "us", timer="host")
def counted(device):
    """Its check passes right after its poison, and is correct all the same."""
    counter, made = device.allocate(4), [0]
    launch = device.kernel("double.cl", "count_up", {"FACTOR": 2}).bind(1, 1, counter)

    def count_and_launch():
        made[0] += 1
        launch()

    def poison():
        made[0] = 0
        device.upload(counter, np.zeros(4, np.uint8))

    def check(_):
        if device.get(counter, np.uint32)[0] != made[0]:
            raise WrongResult("the count is off")

    return Trial(repeated(count_and_launch), 1, poison, check)


@benchmark("lab.double", "GB/s", [Axis("mistake", "a word", "none", str)], timer="host")
def double(device, mistake):
    def unless(right, **wrong):
        return wrong.get(mistake, right)

    values = RANDOM.random(1000, np.float32)
    out = Output(device, 2 * values)
    file = unless("double.cl", unlisted_file="other." + "cl")
    kernel = device.kernel(file, unless("double_up", kernel_name="double_op"), {"FACTOR": unless(2, syntax="two")})
    size = unless(np.uint32, scalar_width=np.uint64, scalar_kind=np.float32, python_int=int)
    arguments = [out.buffer, device.put(values), size(unless(1000, past_the_end=1001))]
    groups, group_size = unless(16, fraction_of_groups=0.5), unless(64, huge_group=2**20, other_group=32)
    launch = kernel.bind(groups, group_size, *arguments[: unless(3, missing_argument=2)])

    def blind_to_nan(_):
        if np.abs(device.get(out.buffer, np.float32) - 2 * values).max() > 1e-6:
            raise WrongResult("not doubled")

    def asserting(_):
        assert np.array_equal(device.get(out.buffer, np.float32), values), "not doubled"

    changes = unless(
        {},
        blind_check={"check": blind_to_nan},
        assertion={"check": asserting},
        exception={"check": lambda _: values[1000]},
        idle_run={"run": lambda repeats: range(repeats)},
        no_work={"work": 0},
        called_poison={"poison": None},
        waiting={"run": repeated(launch, device.finish)},
        ignored_repeats={"run": lambda _: launch()},
    )
    return replace(Trial(repeated(launch), 8000, out.poison, out.check), **changes)
