from peakflow.backends.info import Board
from peakflow.devices import bus
from peakflow.devices.telemetry import amd, sensors_at
from tests.support.fake_node import AMD, Card, Node, write

FILES = {
    "ras/umc_err_count": "ue: 1\nce: 40\nde: 0",
    "ras/gfx_err_count": "ue: 0\nce: 2",
    "ras/gpu_vram_bad_pages": "0x00000001 : 0x00001000 : R\n0x00000002 : 0x00001000 : P",
    "pcie_replay_count": 7,
    "serial_number": "6923",
    "vbios_version": "113-M3000100-102",
    "current_link_speed": "32.0 GT/s PCIe",
    "current_link_width": 16,
    "hwmon/hwmon3/freq1_input": 2_100_000_000,
    "hwmon/hwmon3/temp2_input": 61_000,
    "hwmon/hwmon3/power1_input": 745_000_000,
    "hwmon/hwmon3/power1_cap": 750_000_000,
}


def test_sysfs_gives_what_nvml_gives_for_nvidia(tmp_path, monkeypatch):
    Node(tmp_path, [Card("0001:02:00.0", vendor=AMD, files=FILES), Card("0002:02:00.0", vendor=AMD)])
    monkeypatch.setattr(bus, "ROOT", tmp_path / "root")
    full, bare = (sensors_at(address, Board()) for address in ("0001:02:00.0", "0002:02:00.0"))
    assert amd.list_boards()["0001:02:00.0"] == Board(serial="6923", vbios="113-M3000100-102", power_limit_w=750)
    assert full.counters() == {
        "ecc_corrected": 42, "ecc_uncorrected": 1, "pcie_replays": 7, "bad_pages": 2, "remap_pending": 1,
        "remap_failed": 0,
    }  # fmt: skip
    assert full.everything() == {
        "clock_mhz": 2100, "temperature_c": 61, "power_w": 745, "memory_clock_mhz": None, "pcie_generation": 5,
        "pcie_width": 16,
    }  # fmt: skip
    assert bare.counters() == {}
    for card, nbytes in ((1000, 2**30), (1001, 4096)):
        write(bus.ROOT / f"sys/class/kfd/kfd/proc/77/vram_{card}", nbytes)
    assert (full.jobs(), bare.jobs()) == (1, 0)


def test_a_slots_lanes_are_known_only_outside_a_virtual_machine(tmp_path, monkeypatch):
    Node(tmp_path, [Card("0000:02:00.0", files={"../max_link_width": 8})])
    monkeypatch.setattr(bus, "ROOT", tmp_path / "root")
    assert bus.slot_width("0000:02:00.0") == 8
    write(bus.ROOT / "proc/cpuinfo", "flags\t: fpu hypervisor avx2")
    assert bus.slot_width("0000:02:00.0") is None
