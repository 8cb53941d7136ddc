"""A power cap that earlier work has left behind does not lower a reading."""

from dataclasses import replace
from types import SimpleNamespace

import pytest

from peakflow.backends.info import Board
from peakflow.benchmarks.compute import compute
from peakflow.measure import child
from peakflow.system.isolation import Child
from tests.support.bench import point


def count_samplings(job, has_searched, clock, reasons):
    bench, samplings = child._bench, []
    bench.device.info = replace(bench.device.info, board=Board(max_clock_mhz=1980))
    state = {"clock_mhz": clock, "throttle_reasons": reasons}
    bench.sensors = SimpleNamespace(jobs=lambda: 1, load=lambda: state, everything=lambda: state)

    class Counted(child.Loop):
        def sample(self):
            super().sample()
            samplings.append(self.values())

    def prepare(device, width):
        device.searches += ["a search"] * has_searched
        return compute("fp32", device, width)

    child.Loop = Counted
    assert child.measure(replace(job, prepare=prepare))["samples"] == samplings[-1]
    return len(samplings)


@pytest.mark.parametrize(
    ("part", "has_searched", "clock", "reasons", "samplings"),
    [
        ("tensor", False, 1710, ["power_cap"], 2),  # an H200's matrix.fp64 after a complex product, 4% low
        ("cores", True, 1755, ["power_cap"], 2),  # its first product in fp64, 10% low
        ("tensor", False, 1965, ["power_cap"], 1),
        ("tensor", False, 1710, ["application_clocks"], 1),
        ("tensor", False, None, None, 1),
        ("cores", False, 1200, ["power_cap"], 1),  # A card with a low limit must show it.
    ],
)
def test_a_capped_point_is_sampled_again_once(cpu, part, has_searched, clock, reasons, samplings):
    job = replace(child.Job.of(point(cpu, "compute.fp32")), part=part)
    with Child(dict(cpu.environment)) as process:
        process.call(child.open_bench, cpu, seconds=60)
        assert process.call(count_samplings, job, has_searched, clock, reasons, seconds=60) == samplings
