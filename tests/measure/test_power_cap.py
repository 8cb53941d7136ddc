"""A power cap that earlier work has left behind does not lower a reading."""

import time
from dataclasses import replace
from functools import partial
from types import SimpleNamespace

import pytest

from peakflow.backends.info import Board
from peakflow.benchmarks.compute import compute
from peakflow.benchmarks.framework.definition import Trial
from peakflow.measure import child, power_cap
from peakflow.system.isolation import Child
from tests.support.bench import point


def record_steps(job, has_searched, clocks, reasons):
    bench, steps, samplings = child._bench, [], []
    bench.device.info = replace(bench.device.info, board=Board(max_clock_mhz=1980))

    def load():
        return {"clock_mhz": clocks[bool(samplings)], "throttle_reasons": reasons}

    class Counted(child.Loop):
        def sample(self):
            super().sample()
            steps.append("sample")
            samplings.append(self.values())

    def prepare(device, width):
        device.searches += ["a search"] * has_searched
        return compute("fp32", device, width)

    bench.sensors = SimpleNamespace(jobs=lambda: 1, load=load, everything=load)
    child.Loop = Counted
    power_cap.time = SimpleNamespace(sleep=lambda _: steps.append("rest"))
    assert child.measure(replace(job, prepare=prepare))["samples"] == samplings[-1]
    return " ".join(steps)


@pytest.mark.parametrize(
    ("part", "has_searched", "clocks", "reasons", "steps"),
    [
        ("tensor", False, (1710, 1965), ["power_cap"], "rest sample"),  # an H200's matrix.fp64 after a complex product
        ("tensor", False, (1980, 1890), ["power_cap"], "sample rest sample"),  # its matrix.fp16, 6% low
        ("cores", True, (1980, 1755), ["power_cap"], "sample rest sample"),  # its first product in fp64, 10% low
        ("tensor", False, (1965, 1440), [], "sample rest sample"),  # its product in int8, 8% low
        ("tensor", False, (1980, 990), ["thermal"], "sample"),  # A hot card must show it.
        ("tensor", False, (1200, 1200), ["power_cap"], "rest sample"),  # a card that is always capped
        ("tensor", False, (1965, 1965), ["power_cap"], "sample"),
        ("tensor", False, (1710, 1710), ["application_clocks"], "sample"),
        ("tensor", False, (None, None), None, "sample"),
        ("cores", False, (1200, 1200), ["power_cap"], "sample"),  # A card with a low limit must show it.
    ],
)
def test_a_capped_card_rests_once(cpu, part, has_searched, clocks, reasons, steps):
    job = replace(child.Job.of(point(cpu, "compute.fp32")), part=part)
    with Child(dict(cpu.environment)) as process:
        process.call(child.open_bench, cpu, seconds=60)
        assert process.call(record_steps, job, has_searched, clocks, reasons, seconds=60) == steps


def rests_after(first, second):
    bench, rests = child._bench, []
    bench.device.info = replace(bench.device.info, kind="gpu")
    power_cap.time = SimpleNamespace(sleep=rests.append)
    assert [child.measure(job)["status"] for job in (first, second)] == ["ok", "ok"]
    return len(rests)


def taking(seconds, device, width):
    def nothing(*_):
        pass

    def stopwatch():
        time.sleep(seconds)
        return seconds

    return Trial(nothing, 1, nothing, nothing, stopwatch=stopwatch, max_samples=5)


@pytest.mark.parametrize(("part", "seconds", "rests"), [("cores", 0.0094, 1), ("cores", 0.003, 0), ("host", 0.03, 0)])
def test_the_tensor_cores_rest_after_long_heavy_work_that_the_sensors_do_not_show(cpu, part, seconds, rests):
    job = child.Job.of(point(cpu, "compute.fp32"))
    first = replace(job, part=part, prepare=partial(taking, seconds), timer="host")
    second = replace(first, part="tensor")
    with Child(dict(cpu.environment)) as process:
        process.call(child.open_bench, cpu, seconds=60)
        assert process.call(rests_after, first, second, seconds=60) == rests
