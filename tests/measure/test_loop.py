"""The timing loop validates what it measures: clocks that lie, work that does not grow, and impossible rates."""

import os
import time
from dataclasses import replace
from functools import partial
from types import SimpleNamespace

import psutil
import pytest

from peakflow.backends.device import Buffer
from peakflow.benchmarks import Trial
from peakflow.benchmarks.compute import compute
from peakflow.measure.loop import Loop, Sample, noise_pct
from peakflow.system import host
from tests.support.bench import measure, on_device


def with_clock(factor, device, width):
    """For one point, the device's clock runs at the wrong speed."""
    honest, begin = device.elapsed, device.begin_point

    def restore(timer):
        del device.elapsed, device.begin_point
        begin(timer)

    device.elapsed, device.begin_point = lambda enqueue: factor * honest(enqueue), restore
    return compute("fp32", device, width)


def folded(device, width):
    trial = compute("fp32", device, width)
    return replace(trial, run=lambda _: trial.run(1), check=lambda _: trial.check(1), limit=None, work=1)


def limited(device, width):
    return replace(compute("fp32", device, width), limit=0.001)


@pytest.mark.parametrize("factor", [0, 0.5, 1.1])
def test_a_wrong_device_clock_is_never_ok(info, factor):
    row = measure(info, "compute.fp32", partial(with_clock, factor))
    assert (row["status"], row.get("value")) == ("implausible", None)
    assert "--timer host" in row["reason"]


def test_the_host_timer_does_without_the_device_clock(info):
    assert measure(info, "compute.fp32", partial(with_clock, 0), timer="host")["status"] == "ok"


def test_a_time_that_only_the_device_can_tell_is_not_given_by_the_host(info):
    assert measure(info, "launch.dispatch", timer="host")["status"] == "unsupported"


def test_a_time_that_does_not_grow_with_the_work_is_implausible(info):
    row = measure(info, "compute.fp32", folded, timer="host")
    assert row["status"] == "implausible"
    assert "an eighth of the work" in row["reason"]


def test_a_rate_above_the_limit_is_implausible_and_keeps_its_samples(info):
    row = measure(info, "compute.fp32", limited)
    assert (row["status"], row.get("value")) == ("implausible", None)
    assert min(row["samples"]) > row["hardware_limit"]


def test_a_soak_leaves_a_trace(info):
    row = measure(info, "compute.fp32", duration=2)
    assert row["status"] == "ok"
    assert row["trace"][-1]["elapsed_s"] >= 2
    assert all(moment["value"] > 0 for moment in row["trace"])
    if info.board.uuid:
        assert all(moment[name] > 0 for moment in row["trace"] for name in ("clock_mhz", "power_w", "temperature_c"))


def test_noise_ignores_a_lone_outlier():
    assert noise_pct([99, 100, 101, 100, 5]) == pytest.approx(1.4826)


def test_both_back_ends_see_one_gpu_with_its_limit(info, inventory):
    if info.is_cpu:
        pytest.skip("needs a GPU")
    assert info.device_id.startswith(("GPU-", "MIG-"))
    assert {found.device_id for found in inventory.devices if found.pci_address == info.pci_address} == {info.device_id}
    row = measure(info, "compute.fp32")
    assert 0 < row["value"] <= 1.02 * row["hardware_limit"]
    assert row["clock_mhz"] > 0


def thread_affinities(_):
    return [os.sched_getaffinity(thread.id) for thread in psutil.Process().threads()]


def test_each_cpu_has_one_of_the_drivers_threads_to_itself(cpu):
    found = on_device(cpu, thread_affinities)
    assert all({number} in found for number in os.sched_getaffinity(0))


GPU = SimpleNamespace(info=SimpleNamespace(is_cpu=False), finish=lambda: None)


@pytest.mark.parametrize(
    ("rates", "spent", "is_enough"),
    [
        ((548, 447, 500, 539, 696, 703, 746), 0.04, False),  # An H200's round trips of size 1024, which go on to 770.
        ((548, 447, 500, 539, 696, 703, 746), 0.13, True),
        ((74, 76, 79, 77, 77, 77, 79, 75, 77, 77), 0.04, False),  # Its additions in a slow spell, usually at 100.
        ((548, 560, 500), 0.08, False),
        ((548, 560, 500), 0.13, True),
    ],
)
def test_a_reading_of_the_host_is_sampled_past_a_slow_spell(rates, spent, is_enough):
    loop = Loop(GPU, Trial(run=None, work=1, poison=None, check=None), "GFLOP/s", "host", is_host_bound=True)
    loop.samples = [Sample(2.15 / rate, 2.15 / rate) for rate in rates]
    assert loop._is_enough(spent) == is_enough


@pytest.mark.parametrize(("size", "is_sized"), [(2**28, False), (2**20, True)])
def test_a_copy_that_must_fill_a_sample_is_not_tried_for_its_length(size, is_sized):
    runs = []
    Loop(GPU, Trial(run=runs.append, work=size, poison=None, check=None, limit=63), "GB/s", "host").warm_up(0, False)
    assert (runs != [1]) == is_sized


def with_wipe_under_way(device, width):
    trial = compute("fp32", device, width)
    end = device.wiped_at

    def poison():
        assert time.monotonic() >= end
        trial.poison()

    return replace(trial, poison=poison)


def free_as_a_gpu(device):
    info, device.info = device.info, replace(device.info, shares_host_memory=False)
    buffer = device._track(Buffer(None, 10**11, lambda: None))
    before = time.monotonic()
    device.release(buffer)
    device.info = info
    return device.wiped_at - before


def test_sampling_waits_until_freed_memory_is_wiped(info):
    measure(info, "compute.fp32")
    assert on_device(info, free_as_a_gpu) >= 0.5
    assert measure(info, "compute.fp32", with_wipe_under_way)["status"] == "ok"


@pytest.mark.parametrize("step", ["poison", "stopwatch"])
def test_no_other_core_touches_host_memory_between_samples(monkeypatch, step):
    monkeypatch.setattr(os, "sched_getaffinity", lambda _: range(8))
    pieces = []

    def touch():
        pieces.append(len(host.in_parallel(lambda start, end: None, 2**28, 4096)))
        return 0.001

    steps = {"poison": touch, "in_place": True} if step == "poison" else {"poison": None, "stopwatch": touch}
    Loop(GPU, Trial(run=lambda _: None, work=1, check=None, **steps), "us", "host").warm_up(0, soak=False)
    touch()
    assert pieces == [1, 8]
