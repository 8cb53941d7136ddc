"""A bad kernel costs one row. Measured from Python, without Prefect."""

import signal

import psutil
import pytest

from peakflow.benchmarks import catalogue
from peakflow.devices import probes
from peakflow.devices.discovery import DeadGpu, Inventory, discover
from peakflow.errors import PeakflowError
from peakflow.lake.publish import publish_spools
from peakflow.measure import child, supervisor
from peakflow.measure.run import Run
from peakflow.measure.supervisor import Patience
from peakflow.sweeps.reader import load_sweep
from peakflow.system.isolation import ChildTimeout, compiling
from tests.support.faulty import registered, write_sweep
from tests.support.lake_rows import new_lake, query


@pytest.fixture
def measure(tmp_path, cpu):
    def measure(*faults, dead=(), deadline=60, cpu=cpu):
        lake = new_lake(tmp_path / "lake")
        with registered():
            run = Run(load_sweep(write_sweep(tmp_path, *faults)), Inventory("node", [cpu], list(dead), []))
        with run.spooled(lake):
            run.measure(cpu, Patience(deadline))
        publications = publish_spools()
        rows = query(lake, f"select status, reason, value from results where run_id = '{run.run_id}'")
        return rows, lambda: run.require_success(publications)

    return measure


def test_a_wrong_a_crashing_and_a_broken_kernel_cost_one_row_each(measure):
    rows, require_success = measure("wrong", "none", "crash", "none", "syntax", "none")
    statuses, reasons, values = zip(*rows, strict=True)
    assert statuses == ("wrong", "ok", "failed", "ok", "failed", "ok")
    assert [value is not None for value in values] == [False, True] * 3
    assert reasons[0] == "the count is off"
    assert "ended by a signal" in reasons[2]
    assert "faults.cl:5:5: use of undeclared identifier" in reasons[4]
    with pytest.raises(PeakflowError, match="of 6 points: 1 wrong, 2 failed"):
        require_success()


@pytest.mark.slow
def test_a_hanging_kernel_costs_one_row_and_is_killed(measure):
    measure("none")  # compiles it, so that the short deadline need not allow for that
    before = set(psutil.Process().children())
    rows, _ = measure("hang", "none", deadline=4)
    assert [row[:2] for row in rows] == [("timeout", "no answer within 4 s"), ("ok", None)]
    assert set(psutil.Process().children()) <= before


def stuck():
    raise ChildTimeout("the device is stuck")


def test_a_device_that_stays_stuck_after_a_hang_is_given_up(measure, monkeypatch):
    monkeypatch.setattr(child, "prove_alive", stuck)
    rows, _ = measure("hang", "none", "none", deadline=1)
    assert [row[1] for row in rows] == ["no answer within 1 s", *["cannot use the device: the device is stuck"] * 2]


def compile_for_ever(job):
    with compiling():
        signal.pause()


def test_a_compiler_that_hangs_is_reported_with_the_time_that_it_was_given(measure, monkeypatch):
    monkeypatch.setattr(supervisor, "DEADLINE_SECONDS", 2)
    monkeypatch.setattr(child, "measure", compile_for_ever)
    rows, _ = measure("none", deadline=1.5)
    assert [row[:2] for row in rows] == [("timeout", "no answer within 2 s")]


def test_a_dead_gpu_is_a_failed_row_though_the_cpu_works(measure):
    rows, require_success = measure("none", dead=[DeadGpu("H100", "node/0000:04:00.0", "0000:04:00.0", "no driver")])
    assert [row[:2] for row in rows] == [("ok", None), ("failed", "no driver")]
    with pytest.raises(PeakflowError, match="1 failed"):
        require_success()


@pytest.mark.skipif(not probes.bundled_drivers(), reason="the bundled PoCL is for x86-64 only")
def test_a_machine_without_any_driver_measures_its_cpu(measure, monkeypatch):
    monkeypatch.setattr(probes, "installed_drivers", list)
    rows, _ = measure("none", cpu=discover().select(["cpu"]).devices[0])
    assert [row[:2] for row in rows] == [("ok", None)]


def test_the_faulty_benchmark_stays_out_of_the_catalogue():
    with registered():
        inside = set(catalogue())
    assert inside - set(catalogue()) == {"test.count"}
