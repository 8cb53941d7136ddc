"""Small points of the host are sampled in rotation. What a fault in a group costs is in test_cards.py."""

from dataclasses import replace
from itertools import count
from statistics import median
from types import SimpleNamespace

import pytest
from hypothesis import given
from hypothesis import strategies as st

from peakflow.benchmarks.framework.definition import Trial
from peakflow.measure import child, loop, rotation
from peakflow.measure.run import Run
from peakflow.measure.supervisor import measure_jobs
from peakflow.sweeps.reader import load_sweep
from peakflow.system.isolation import Child
from tests.support import bench, fake_cards


@given(st.lists(st.integers(0, 1000), unique=True, max_size=300))
def test_each_point_is_in_one_group_and_no_group_is_too_large(points):
    groups = rotation.split(points)
    assert sorted(point for group in groups for point in group) == sorted(points)
    assert all(0 < len(group) <= rotation.MOST_POINTS for group in groups)


def test_nightly_groups_only_its_small_points_and_keeps_its_tensor_cores_last(cpu):
    run = Run(load_sweep("nightly"), fake_cards.node(cpu, 1), one_at_a_time=True)
    jobs = run.batches[0].jobs
    grouped = {run.rows[index]["benchmark"].partition(".")[0] for index, job in jobs.items() if job.group}
    assert grouped == {"transfer", "vector_add"}
    assert not any(job.group for job in jobs.values() if job.size == 2**22)  # An H100 read 7 GB/s in place of 11.
    assert list(jobs)[-20:] == sorted(jobs)[-20:]


@pytest.mark.parametrize(("points", "samples"), [(2, 40), (6, 17), (24, 9)])
def test_a_slow_spell_lowers_no_reading_of_a_group(monkeypatch, points, samples):
    clock = SimpleNamespace(now=0.0, calls=0, perf_counter=lambda: clock.now)

    def run(_):
        clock.calls += 1
        clock.now += (0.0042 if clock.now < 0.06 else 0.003) * (1 + clock.calls % 7 / 100)

    monkeypatch.setattr(loop, "time", clock)
    monkeypatch.setattr(rotation, "time", clock)
    gpu = SimpleNamespace(info=SimpleNamespace(is_cpu=False), finish=lambda: None)
    loops = [loop.Loop(gpu, Trial(run, 1, lambda: None, None), "us", "host") for _ in range(points)]
    rotation.sample(loops, lambda: None)
    for one in loops:
        assert median(one.values()) == pytest.approx(3090, rel=0.03)
        assert len(one.samples) == pytest.approx(samples, rel=0.2)


def test_points_of_a_group_do_not_share_host_memory(info):
    """Each has a random pattern of its own, which would be `wrong` if another point wrote over it."""
    points = [
        bench.point(info, name, memory=memory, size=size, blocking=True)
        for size in (2**20, 3072, 400_000, 4)
        for name in ("transfer.h2d", "transfer.d2h")
        for memory in ("pinned", "pageable")
    ]
    jobs = [child.Job.of(point) for point in points]
    bench.close()
    rows = list(measure_jobs(info, [jobs[0], *(replace(job, group=1) for job in jobs[1:])]))
    assert [row["status"] for row in rows] == ["ok"] * len(jobs)


def group_beside_a_neighbour(jobs):
    """The neighbour is there only at one look, when all points have been prepared."""
    bench, looks = child._bench, count()
    bench.sensors = SimpleNamespace(jobs=lambda: 2 if next(looks) == 2 * len(jobs) + 1 else 1, everything=dict)
    return [row.get("status") for row in child.sample_group(jobs)]


def test_a_job_that_comes_and_goes_during_the_rounds_disturbs_the_whole_group(cpu):
    jobs = [child.Job.of(bench.point(cpu, "transfer.h2d", size=size)) for size in (4096, 8192)]
    with Child(dict(cpu.environment)) as process:
        process.call(child.open_bench, cpu, seconds=60)
        assert process.call(group_beside_a_neighbour, jobs, seconds=60) == ["disturbed"] * 2
