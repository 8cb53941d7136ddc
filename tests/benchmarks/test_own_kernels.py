"""What users write: right benchmarks of many shapes are measured, and common mistakes are named."""

import pytest

from peakflow.backends.source import in_file_lines, program_text
from peakflow.benchmarks.framework import own
from peakflow.measure import child
from peakflow.sweeps.points import Point
from tests.support import DATA, bench

FOLDER = DATA / "own"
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
        ("idle_run", "wrong", "element 0 is nan"),
        ("no_work", "failed", "work must be a number above 0"),
        ("called_poison", "failed", "poison must be a function"),
        ("exception", "failed", "lab.py, line "),
    ],
)
def test_a_mistake_is_named(info, mistake, status, reason):
    row = measure(info, "lab.double", mistake=mistake)
    assert (row["status"], reason in row["reason"]) == (status, True), row["reason"]


def test_a_log_that_counts_the_programs_lines_is_given_the_files(cpu, tmp_path):
    (tmp_path / "head.h").write_text("\nin_header\n")
    (tmp_path / "main.cl").write_text('#include "head.h"\n\nin_main\n')
    program = program_text(cpu, tmp_path / "main.cl", {})
    log = "\n".join(f"<kernel>:{program.splitlines().index(word) + 1}:5: error" for word in ("in_header", "in_main"))
    assert in_file_lines(log, program) == "head.h:2:5: error\nmain.cl:3:5: error"


def test_a_group_other_than_the_declared_one_is_named(cpu):
    assert (
        "declares groups of (64, 1, 1), not (32, 1, 1)" in measure(cpu, "lab.double", mistake="other_group")["reason"]
    )


def repeats_allowed_and_seconds(device, mistake):
    found = BENCHMARKS["lab.double"]
    device.own_kernels = found.own_kernels
    trial = found.prepare(device, mistake=mistake)
    return trial.max_repeats, device.elapsed(lambda: trial.run(2))


def test_a_run_that_ignores_its_repeats_is_credited_with_one(cpu):
    assert bench.on_device(cpu, repeats_allowed_and_seconds, "ignored_repeats")[0] == 1


def test_the_device_times_a_run_that_waits(info):
    repeats, seconds = bench.on_device(info, repeats_allowed_and_seconds, "waiting")
    assert repeats > 1 and 0 < seconds < 10
