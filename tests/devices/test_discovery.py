import subprocess
import sys
from dataclasses import replace
from pathlib import Path

import pytest

from peakflow.backends.info import Board
from peakflow.devices import bus, mig, probes
from peakflow.devices.discovery import discover, identify
from peakflow.devices.probes import Probed
from peakflow.errors import PeakflowError, UsageError
from peakflow.system.host import free_memory
from tests.support import ROOT, bench

ADDRESSES = [f"0000:{number:02x}:00.0" for number in range(4, 12)]


@pytest.fixture(autouse=True)
def root(tmp_path, monkeypatch):
    """A machine with nothing on its bus."""
    monkeypatch.setattr(bus, "ROOT", tmp_path / "root")
    for name in ("CUDA_VISIBLE_DEVICES", "NVIDIA_VISIBLE_DEVICES", "ROCR_VISIBLE_DEVICES", "GPU_DEVICE_ORDINAL"):
        monkeypatch.delenv(name, raising=False)
    return bus.ROOT


@pytest.fixture
def gpu(cpu):
    def gpu(number, backend="opencl", **fields):
        known = {"pci_address": ADDRESSES[number], "compute_capability": 90} | fields
        return replace(cpu, name="H100", kind="gpu", backend=backend, platform=backend, locator=(0, number), **known)

    return gpu


def write(path, text=""):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(f"{text}\n")


def plug(root, number, vendor="0x10de", driver="nvidia", kind="0x030200"):
    folder = root / "sys/bus/pci/devices" / ADDRESSES[number]
    for name, text in {"vendor": vendor, "class": kind, "device": "0x2330", "numa_node": 1}.items():
        write(folder / name, text)
    if driver:
        write(root / "drivers" / driver)
        (folder / "driver").symlink_to(root / "drivers" / driver)
    if driver == "nvidia":
        facts = f"Model: \t H100\nGPU UUID: \t GPU-{number}abc\nDevice Minor: \t {number}"
        write(root / "proc/driver/nvidia/gpus" / ADDRESSES[number] / "information", facts)
        write(root / f"dev/nvidia{number}")


def test_broken_empty_crashing_and_hanging_drivers_cost_only_themselves(tmp_path, monkeypatch):
    vendors = tmp_path / "vendors"
    for driver in probes.installed_drivers():
        write(vendors / driver.name, driver.read_text().strip())
    for name, on_load in {"empty": "", "crashing": "abort()", "exiting": "_exit(7)", "hanging": "pause()"}.items():
        library, source = tmp_path / f"{name}.so", ROOT / "tests/support/faulty/driver.c"
        subprocess.run(["cc", "-shared", "-fPIC", f"-DON_LOAD={on_load}", "-o", library, source], check=True)
        write(vendors / f"{name}.icd", library)
    write(vendors / "broken.icd", tmp_path / "uninstalled.so")
    monkeypatch.setenv("OCL_ICD_VENDORS", str(vendors))
    monkeypatch.setattr(probes, "PROBE_SECONDS", 8)

    inventory = discover()
    assert inventory.select(["cpu"]).devices
    problems = {Path(problem.partition(": ")[0]).stem: problem for problem in inventory.problems}
    assert "does not load" in problems["broken"]
    assert "Hollow has no devices" in problems["empty"]
    assert "ended by a signal" in problems["crashing"]
    assert "exited with status 7" in problems["exiting"]
    assert "no answer within 8 s" in problems["hanging"]


def test_with_no_device_the_message_says_what_to_install():
    with pytest.raises(PeakflowError, match="pocl-opencl-icd"):
        identify(Probed(), "node").select()


@pytest.mark.parametrize("fields", [{}, {"pci_address": None}], ids=["by address", "by ordinal"])
def test_eight_equal_gpus_are_eight(gpu, fields):
    devices = identify(Probed([gpu(number, **fields) for number in range(8)]), "node").devices
    assert len({device.device_id for device in devices}) == 8
    assert [device.index for device in devices] == list(range(8))


@pytest.mark.parametrize("has_nvml", [True, False])
def test_one_gpu_under_two_back_ends_is_one_device(gpu, has_nvml):
    # CUDA's order is not the bus's, and a driver is registered twice.
    found = [gpu(1, "cuda", uuid="GPU-1"), gpu(0, "cuda", uuid="GPU-0"), gpu(0), gpu(1), gpu(0)]
    boards = {ADDRESSES[number]: Board(uuid=f"GPU-{number}") for number in range(2) if has_nvml}
    devices = identify(Probed(found, boards=boards), "node").devices
    assert [(device.index, device.device_id, device.backend) for device in devices] == [
        (number, f"GPU-{number}", backend) for number in range(2) for backend in ("cuda", "opencl")
    ]


def test_a_mig_instance_is_not_its_card_under_either_back_end(gpu):
    boards = {ADDRESSES[number]: Board(uuid=f"GPU-{number}") for number in range(2)}
    devices = identify(Probed([gpu(0, "cuda", uuid="MIG-a"), gpu(0), gpu(1)], boards=boards), "node").devices
    assert [device.device_id for device in devices] == ["MIG-a", "MIG-a", "GPU-1"]


def test_the_bundled_pocl_stands_in_only_where_nothing_drives_the_cpu(cpu, gpu):
    bundled = replace(cpu, driver="bundled", platform="another")
    assert [d.driver for d in identify(Probed([cpu], [bundled]), "node").devices] == [cpu.driver]
    assert identify(Probed([gpu(0)], [bundled]), "node").devices[-1].driver == "bundled"


def test_the_tests_run_on_the_bundled_pocl_which_needs_no_linker(cpu, monkeypatch, tmp_path):
    if not probes.bundled_drivers():
        pytest.skip("PoCL is bundled for x86-64 only")
    assert Path(dict(cpu.environment)["OCL_ICD_VENDORS"]) in probes.bundled_drivers()
    monkeypatch.setenv("PATH", str(tmp_path))
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path))  # so that the kernel is really built
    bench.close()
    try:
        assert bench.measure(discover().select(["cpu"]).devices[0], "compute.int24", width=16)["status"] == "ok"
    finally:
        bench.close()


def test_selection(cpu, gpu):
    inventory = identify(Probed([cpu, gpu(0), gpu(0, "cuda", uuid="GPU-a"), gpu(1)]), "node")

    def chosen(*patterns):
        return [f"{device.index} {device.backend}" for device in inventory.select(patterns).devices]

    assert chosen() == chosen("gpu") == chosen("h1*") == ["0 opencl", "0 cuda", "1 opencl"]
    assert chosen("0") == chosen("GPU-a") == chosen(ADDRESSES[0]) == ["0 opencl", "0 cuda"]
    assert chosen("cuda", "CPU") == ["0 cuda", "2 opencl"]
    with pytest.raises(UsageError, match="did you mean 'cuda'"):
        chosen("gpu", "cude")


def test_missing_cuda_is_reported_only_beside_an_nvidia_gpu(cpu, gpu):
    problems = ["CUDA: install the extra"]
    assert identify(Probed([cpu], cuda_problems=problems), "node").problems == []
    assert identify(Probed([gpu(0)], cuda_problems=problems), "node").problems == problems


def test_gpus_that_no_back_end_can_use_are_dead(root, gpu):
    plug(root, 0)
    plug(root, 1)
    plug(root, 2, vendor="0x1002", driver=None)
    plug(root, 3, vendor="0x1a03", driver="ast")  # a server's management display
    plug(root, 4, driver=None, kind="0x068000")  # an NVSwitch
    inventory = identify(Probed([gpu(0)]), "node").select()
    assert inventory.devices[0].numa_node == 1
    nvidia, amd = inventory.dead
    assert (nvidia.name, nvidia.device_id) == ("H100", f"node/{ADDRESSES[1]}")
    assert "(its kernel driver is nvidia); another card of this model works" in nvidia.reason
    assert "it has no kernel driver" in amd.reason
    assert "ROCm" in amd.reason


def test_the_loss_of_a_card_gives_no_other_its_number(root, gpu, cpu):
    for number in range(3):
        plug(root, number)
    inventory = identify(Probed([cpu, gpu(0), gpu(2)]), "node")
    assert [device.index for device in inventory.devices] == [0, 2, 3]
    assert [found.pci_address for found in inventory.select(["1"]).all()] == [ADDRESSES[1]]


@pytest.mark.parametrize("kind", ["0x030000", "0x038000"])
@pytest.mark.parametrize("driver", ["amdgpu", None])
def test_a_ryzens_graphics_are_not_dead(root, cpu, kind, driver):
    plug(root, 0, vendor="0x1002", driver=driver, kind=kind)
    write(root / "sys/bus/pci/devices" / ADDRESSES[0].replace(".0", ".3") / "vendor", "0x1022")
    inventory = identify(Probed([cpu]), "node")
    assert (inventory.dead, inventory.problems) == ([], [])


def test_a_radeon_with_no_rocm_is_not_dead_but_named(root, cpu):
    plug(root, 0, vendor="0x1002", driver="amdgpu", kind="0x030000")
    plug(root, 1, vendor="0x1002", driver="amdgpu", kind="0x038000")  # as an MI210 is
    inventory = identify(Probed([cpu]), "node")
    assert [found.pci_address for found in inventory.dead] == [ADDRESSES[1]]
    assert inventory.problems == [f"not measured: the AMD GPU at {ADDRESSES[0]}, which needs ROCm's OpenCL runtime"]


def with_mig(*split):
    return {ADDRESSES[number]: Board(uuid=f"GPU-{number}abc", mig=number in split) for number in range(3)}


@pytest.mark.parametrize(
    ("split", "visible", "working", "error", "dead", "is_noted"),
    [
        ([1], "all", [0, 1, 2], None, [], False),
        ([1], "all", [0, 1], None, [2], False),
        ([1], "all", [], "unknown error", [0, 1, 2], False),
        ([1], "0", [], None, [0], False),
        ([1], "0,1", [1], None, [], True),
        ([1], "MIG-a", [1], None, [], False),
        ([1], "MIG-a", [], None, [], True),
        ([0, 1, 2], "all", [0], None, [], True),
        ([0, 1, 2], "all", [], "no CUDA-capable device is detected", [], True),
        ([0, 1, 2], "all", [], "unknown error", [0, 1, 2], False),
    ],
)
def test_mig_excuses_only_the_cards_that_it_hides(
    root, gpu, monkeypatch, split, visible, working, error, dead, is_noted
):
    for number in range(3):
        plug(root, number)
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", visible)
    probed = Probed([gpu(number) for number in working], boards=with_mig(*split))
    if error:
        probed.has_broken_driver, probed.cuda_problems = True, [f"CUDA: cuInit failed: {error}"]
    inventory = identify(probed, "node")
    assert [ADDRESSES.index(found.pci_address) for found in inventory.dead] == dead
    assert ("because of MIG" in str(inventory.problems)) == is_noted


@pytest.mark.parametrize(
    ("visible", "asked"), [("all", [0, 2]), ("0,1,2", [0, 2]), ("GPU-1abc,GPU-2", [2]), ("0,1", []), ("", [])]
)
def test_beside_mig_only_the_jobs_own_whole_cards_are_asked_for(monkeypatch, visible, asked):
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", visible)
    assert mig.whole_cards_given(with_mig(1)) == [f"GPU-{number}abc" for number in asked]


@pytest.mark.parametrize(
    ("visible", "working", "dead"),
    [("", [], []), ("-1", [], []), ("1", [1], []), ("1", [], [1]), ("0,2", [0], [2]), ("GPU-2", [], [2])],
)
def test_a_gpu_that_the_job_was_not_given_is_not_dead(root, gpu, monkeypatch, visible, working, dead):
    for number in range(3):
        plug(root, number)
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", visible)
    inventory = identify(Probed([gpu(number) for number in working]), "node")
    assert [ADDRESSES.index(found.pci_address) for found in inventory.dead] == dead


@pytest.mark.parametrize(
    ("visible", "listed", "dead"), [("all", 2, []), ("all", 1, [1]), ("all", 0, [1, 0]), ("1", 1, [1]), ("1", 2, [])]
)
def test_gpus_whose_platform_tells_no_address_are_counted(root, gpu, monkeypatch, visible, listed, dead):
    monkeypatch.setenv("ROCR_VISIBLE_DEVICES", visible)
    plug(root, 0, vendor="0x1002", driver="amdgpu")
    plug(root, 1, vendor="0x1002", driver=None)
    mesa = [
        replace(gpu(number, pci_address=None, vendor_id=0x1002), platform=platform)
        for platform in ("Clover", "rusticl")
        for number in range(listed)
    ]
    intel = replace(gpu(2, pci_address=None, vendor_id=0x8086), platform="rusticl")
    inventory = identify(Probed([*mesa, intel]), "node")
    assert [ADDRESSES.index(found.pci_address) for found in inventory.dead] == dead


def test_a_gpu_of_a_virtual_machine_or_outside_the_container_is_not_dead(root, cpu):
    plug(root, 0, driver="vfio-pci")
    plug(root, 1)
    (root / "dev/nvidia1").unlink()
    assert [found.pci_address for found in identify(Probed([cpu]), "node").dead] == [ADDRESSES[1]]
    write(root / ".dockerenv")
    assert identify(Probed([cpu]), "node").dead == []


@pytest.mark.parametrize("closed", [["XDG_CACHE_HOME"], ["XDG_CACHE_HOME", "XDG_STATE_HOME"]])
def test_the_cpu_is_found_where_no_cache_can_be_written(tmp_path, monkeypatch, closed):
    (tmp_path / "file").touch()
    for name in closed:
        monkeypatch.setenv(name, str(tmp_path / "file/folder"))
    listing = subprocess.run([sys.executable, "-m", "peakflow", "devices"], capture_output=True, text=True, check=True)
    assert "(cpu), opencl" in listing.stdout


@pytest.mark.parametrize(
    ("membership", "folder", "limit_file", "unlimited", "usage"),
    [
        ("0::/job/step", "", "memory.max", "max", "anon 300\nshmem 20\nfile 500"),
        ("4:memory:/job/step\n0::/", "memory", "memory.limit_in_bytes", 2**63, "total_rss 300\ntotal_shmem 20"),
    ],
    ids=["version 2", "version 1"],
)
def test_free_memory_heeds_the_jobs_control_group(root, membership, folder, limit_file, unlimited, usage):
    write(root / "proc/self/cgroup", membership)
    for group, limit in (("job", 1000), ("job/step", unlimited)):
        write(root / "sys/fs/cgroup" / folder / group / limit_file, limit)
        write(root / "sys/fs/cgroup" / folder / group / "memory.stat", usage)
    assert free_memory(root) == 680


def test_a_machines_name_is_one_line_of_text():
    assert discover(" gpu 01\n").machine == "gpu 01"
    for name in ("two\nlines", "not utf-8 \udcff"):
        with pytest.raises(UsageError, match="one line of UTF-8"):
            discover(name)
