"""Values that the host's other programs, or a compiler, have spoiled."""

import os
import subprocess
from contextlib import ExitStack
from dataclasses import replace
from functools import partial
from itertools import count
from types import SimpleNamespace

import pytest

from peakflow.benchmarks.compute import compute
from peakflow.benchmarks.framework.search import fastest
from peakflow.benchmarks.launch import roundtrip
from peakflow.measure import host_load
from peakflow.measure.child import Job
from peakflow.measure.host_load import Seconds, busy_cores, is_crowded, load_of
from peakflow.measure.supervisor import Patience, measure_jobs
from peakflow.outcomes import Disturbed
from tests.support import bench

FP32 = partial(compute, "fp32")


def test_a_cpu_point_under_other_programs_load_is_waited_for_and_then_disturbed(cpu, monkeypatch):
    monkeypatch.delenv("PEAKFLOW_SHARED_CPUS")
    told = []
    with ExitStack() as stack:
        for _ in os.sched_getaffinity(0):
            stack.callback(stack.enter_context(subprocess.Popen(["sh", "-c", "while :; do :; done"])).kill)
        job = Job(FP32, {"width": 16}, "GFLOP/s", "device", None)
        rows = list(measure_jobs(cpu, [job] * 2, Patience(for_others=1.5, for_cpus=0), told.append))
    assert [(row["status"], "value" in row) for row in rows] == [("disturbed", False)] * 2
    assert all(row["cpu_wait_pct"] > 10 and row["host_load"] > 0 for row in rows)
    assert len(told) == 1 and "other programs use the cores" in told[0]


@pytest.mark.parametrize(
    ("busy", "busy_on_ours", "crowded"),
    [(0.15, 0.15, False), (3.0, 0.15, False), (0.24, 0.24, True)],
    ids=["an idle host", "jobs on other cores", "a job on our cores"],
)
def test_threads_that_wait_only_for_each_other_are_not_disturbed(monkeypatch, busy, busy_on_ours, crowded):
    monkeypatch.delenv("PEAKFLOW_SHARED_CPUS")
    spent = Seconds(passed=0.12, busy=busy, busy_on_ours=busy_on_ours, own=0.14, ran=0.14, waited=0.08)
    assert is_crowded(load_of(spent)) == crowded


def test_a_core_that_is_offline_shifts_no_other_cores_load(monkeypatch):
    stats = iter(f"cpu0 0 0 0 0 0 0 0\ncpu2 {ticks} 0 0 0 0 0 0\n" for ticks in (0, 100))
    monkeypatch.setattr(host_load, "read_text", lambda path: next(stats) if path.name == "stat" else "")
    monkeypatch.setattr(host_load, "time", SimpleNamespace(sleep=int, monotonic=count().__next__, process_time=int))
    monkeypatch.setattr(os, "sched_getaffinity", lambda _: {2})
    assert busy_cores(1) == 1


def searching(is_disturbed, device):
    fastest(device, "job", [1, 2], lambda _: device.finish)
    if is_disturbed:
        raise Disturbed("another job began")
    return roundtrip(device)


@pytest.mark.parametrize(("is_disturbed", "kept"), [(False, 1), (True, 0)])
def test_a_search_is_kept_only_if_its_point_was_not_disturbed(cpu, tmp_path, monkeypatch, is_disturbed, kept):
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path))
    job = Job(partial(searching, is_disturbed), {}, "us", "host", None)
    assert [row["status"] for row in measure_jobs(cpu, [job], Patience(for_others=0, for_cpus=0))] == [
        "disturbed" if is_disturbed else "ok"
    ]
    assert len(list(tmp_path.glob("peakflow/search/*"))) == kept


def overcounted(device, width):
    trial = FP32(device, width)
    return replace(trial, work=trial.work * 100_000, limit=None)


def test_a_rate_that_no_such_device_can_reach_is_implausible(info):
    outcome = bench.measure(info, "compute.fp32", overcounted)
    assert (outcome["status"], "more than any such device can do" in outcome["reason"]) == ("implausible", True)
