"""A GPU that someone else uses is waited for, and never measured over their job."""

from dataclasses import replace
from functools import partial
from types import SimpleNamespace

import pytest

from peakflow.backends.info import Board
from peakflow.benchmarks.compute import compute
from peakflow.devices import bus
from peakflow.devices.telemetry import nvidia
from peakflow.measure import child, neighbours, supervisor
from peakflow.system.isolation import Child
from tests.support import bench

FP32 = partial(compute, "fp32")
BRIEF = supervisor.Patience(for_others=2, for_cpus=0)


def job(prepare=FP32):
    return child.Job(prepare, {"width": 16}, "GFLOP/s", "device", None)


def statuses(device, *jobs):
    return [row["status"] for row in supervisor.measure_jobs(device, jobs, BRIEF)]


@pytest.fixture(autouse=True)
def free_device():
    bench.close()


@pytest.mark.parametrize(
    ("computing", "drawing", "load", "occupant"),
    [
        ([], [], 0, None),
        ([], [7], 2, None),
        ([7], [7], 2, None),
        ([], [7], 80, "the GPU is under 80% load from something else"),
        ([8], [7], 0, "1 other process is computing on the GPU"),
    ],
)
def test_a_job_occupies_a_gpu_and_an_idle_desktop_does_not(monkeypatch, cpu, computing, drawing, load, occupant):
    answers = {
        "nvmlInit": None,
        "nvmlDeviceGetHandleByPciBusId": "card",
        "nvmlDeviceGetComputeRunningProcesses": [SimpleNamespace(pid=pid) for pid in computing],
        "nvmlDeviceGetGraphicsRunningProcesses": [SimpleNamespace(pid=pid) for pid in drawing],
        "nvmlDeviceGetUtilizationRates": SimpleNamespace(gpu=load),
    }
    for name, answer in answers.items():
        monkeypatch.setattr(nvidia.nvml, name, lambda *_, answer=answer: answer)
    assert (
        neighbours.wait_until_free(replace(cpu, pci_address="0000:04:00.0", board=Board(uuid="GPU-1")), 0) == occupant
    )


def test_telemetry_survives_nvmls_change_of_names(monkeypatch, cpu):
    def lacking(*_):
        raise nvidia.nvml.NVMLError(nvidia.nvml.NVML_ERROR_FUNCTION_NOT_FOUND)

    monkeypatch.setattr(nvidia.nvml, "_nvmlGetFunctionPointer", lacking)
    monkeypatch.delattr(nvidia.nvml, "nvmlDeviceGetTemperature", raising=False)
    answers = {
        "nvmlInit": None,
        "nvmlDeviceGetHandleByPciBusId": "card",
        "nvmlDeviceGetTemperatureV": 61,
        "nvmlDeviceGetCurrentClocksThrottleReasons": 0x05,
    }
    for name, answer in answers.items():
        monkeypatch.setattr(nvidia.nvml, name, lambda *_, answer=answer: answer, raising=False)
    load = nvidia.NvidiaSensors("0000:04:00.0").load()
    assert load == {"clock_mhz": None, "temperature_c": 61, "power_w": None, "throttle_reasons": ["power_cap"]}


def test_the_load_of_an_amd_gpu_comes_from_the_kernel(monkeypatch, tmp_path, cpu):
    monkeypatch.setattr(bus, "ROOT", tmp_path)
    (folder := tmp_path / "sys/bus/pci/devices/0000:03:00.0").mkdir(parents=True)
    (tmp_path / "amdgpu").mkdir()
    (folder / "driver").symlink_to(tmp_path / "amdgpu")
    (folder / "gpu_busy_percent").write_text("97\n")
    assert "97% load" in neighbours.wait_until_free(replace(cpu, pci_address=folder.name), 0)


def occupied_while(flag, *_):
    return "taken" if flag.exists() else None


def joined_by_a_job(flag, visits, device, width):
    """Another job comes during each of the first so many tries. With a flag, it stays."""
    is_visited = len(tries := visits.read_text()) > 0
    visits.write_text(tries[1:])
    if is_visited:
        child._bench.sensors = SimpleNamespace(jobs=lambda: 2)
        if flag:
            flag.touch()
    return FP32(device, width)


@pytest.mark.parametrize(
    ("visits", "stays", "expected"),
    [("x", False, ["ok", "ok"]), ("xx", False, ["disturbed", "ok"]), ("x", True, ["disturbed", "busy"])],
)
def test_a_disturbed_point_gets_one_more_try_once_the_device_is_free(
    monkeypatch, tmp_path, cpu, visits, stays, expected
):
    flag = tmp_path / "occupied"
    (tmp_path / "visits").write_text(visits)
    monkeypatch.setattr(supervisor, "wait_until_free", partial(occupied_while, flag))
    assert statuses(cpu, job(partial(joined_by_a_job, stays and flag, tmp_path / "visits")), job()) == expected


def test_on_a_real_gpu_anothers_context_makes_it_busy_until_it_leaves(info):
    if info.is_cpu:
        pytest.skip("needs a GPU")
    with Child(dict(info.environment)) as other:
        other.call(child.open_bench, info, seconds=60)
        assert statuses(info, job(), job()) == ["busy", "busy"]
        (row,) = supervisor.measure_jobs(info, [job()], BRIEF, tell=lambda _: other.__exit__())
        assert row["status"] == "ok"


def test_on_a_real_gpu_a_newcomer_disturbs(info):
    if info.is_cpu:
        pytest.skip("needs a GPU")
    outcomes = supervisor.measure_jobs(info, [job()] * 3, BRIEF)
    assert next(outcomes)["status"] == "ok"
    with Child(dict(info.environment)) as other:
        other.call(child.open_bench, info, seconds=60)
        assert [(row["status"], row.get("value")) for row in outcomes] == [("disturbed", None), ("busy", None)]
