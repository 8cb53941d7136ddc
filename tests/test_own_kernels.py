"""What users write: right benchmarks of many shapes are measured, and common mistakes are named."""

from functools import partial
from pathlib import Path

import bench
import pytest

from peakflow.benchmarks import own
from peakflow.measure import child
from peakflow.sweeps.points import Point

FOLDER = Path(__file__).with_name("own")
BENCHMARKS = own.from_file(FOLDER / "lab.py")


def measure(info, name, **axes):
    return bench._call(info, child.measure, child.Job.of(Point(BENCHMARKS[name], axes).completed(info)))


@pytest.mark.parametrize("name", ["lab.transpose", "lab.sum", "lab.counted"])
def test_a_right_benchmark_is_measured(info, name):
    row = measure(info, name)
    assert row["status"] == "ok", row["reason"]


@pytest.mark.parametrize(
    ("mistake", "status", "reason"),
    [
        ("scalar_width", "failed", "argument 3 of the kernel double_up"),
        ("scalar_kind", "failed", "argument 3 of the kernel double_up must be an integer of 4 bytes, not np.float32"),
        ("python_int", "failed", "argument 3 has the type int"),
        ("missing_argument", "failed", "takes 3 arguments, and got 2"),
        ("kernel_name", "failed", "there is no kernel 'double_op'; did you mean"),
        ("syntax", "failed", "double.cl"),
        ("fraction_of_groups", "failed", "a launch's groups cannot be 0.5"),
        ("huge_group", "unsupported", "in groups of at most"),
        ("unlisted_file", "failed", "list it in @benchmark(kernels=...)"),
        ("past_the_end", "wrong", "wrote past the end of a buffer of 4,000 bytes"),
        ("blind_check", "failed", "the check proves nothing"),
        ("assertion", "wrong", "not doubled"),
        ("no_work", "failed", "work must be a number above 0"),
        ("called_poison", "failed", "poison must be a function"),
        ("exception", "failed", "lab.py, line "),
    ],
)
def test_a_mistake_is_named(info, mistake, status, reason):
    row = measure(info, "lab.double", mistake=mistake)
    assert (row["status"], reason in row["reason"]) == (status, True), row["reason"]


def repeats_allowed(device, prepare, own_kernels):
    device.own_kernels = own_kernels
    return prepare(device).max_repeats


@pytest.mark.parametrize(("mistake", "is_repeated"), [("none", True), ("ignored_repeats", False)])
def test_a_run_that_ignores_its_repeats_is_credited_with_one(cpu, mistake, is_repeated):
    found = BENCHMARKS["lab.double"]
    prepare = partial(found.prepare, mistake=mistake)
    assert (bench.on_device(cpu, repeats_allowed, prepare, found.own_kernels) > 1) is is_repeated
