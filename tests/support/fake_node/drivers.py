"""Puts the node that FAKE_NODE names in place of this machine's. Each process calls `install` as it starts."""

import ctypes
import json
import os
from dataclasses import replace
from functools import cache
from pathlib import Path
from types import SimpleNamespace
from unittest.mock import patch

import psutil
import pynvml as nvml

from peakflow import backends
from peakflow.backends.info import DeviceInfo
from peakflow.devices import bus, probes
from tests.support.fake_node import AMD, NVIDIA, Card, work

_list_devices = backends.list_devices


def folder():
    return Path(os.environ["FAKE_NODE"])


@cache
def node():
    described = json.loads((folder() / "node.json").read_text())
    return SimpleNamespace(**described | {"cards": [Card(**card) for card in described["cards"]]})


def install():
    bus.ROOT = folder() / "root"
    backends.list_devices, backends.open_device, backends.load = list_devices, open_device, load
    work.install(node().cards, folder())
    if cards := [card for card in node().cards if card.vendor == NVIDIA and card.is_given]:
        for name, answer in _nvml_answers(cards).items():
            setattr(nvml, name, answer)
        nvml._nvmlGetFunctionPointer = lambda _: _refuse(nvml.NVML_ERROR_NOT_SUPPORTED)


def _refuse(code):
    raise nvml.NVMLError(code)


def _nvml_answers(cards):
    def handle(card):
        return _refuse(nvml.NVML_ERROR_GPU_IS_LOST) if card.is_lost else card

    def by_uuid(uuid):  # As the real one, it fails if any card is lost.
        found = [card for card in map(handle, cards) if uuid[4:].startswith(card.uuid[4:])]
        return found[0] if found else _refuse(nvml.NVML_ERROR_NOT_FOUND)

    def pci(card):
        domain, number, _ = card.address.split(":")
        return SimpleNamespace(domain=int(domain, 16), bus=int(number, 16), device=0)

    def processes(card):
        ours = [int(path.name) for path in folder().glob(f"open/{card.address}/*") if psutil.pid_exists(int(path.name))]
        return [SimpleNamespace(pid=pid) for pid in [*ours, *range(1, card.jobs + 1)]]

    def field_values(card, ids):
        card.fields |= {id: card.fields.get(id, 0) + step for id, step in card.growth.items()}
        known = {"3": 0, "4": 0, "94": 0, "230": 0} | card.fields
        values = (nvml.c_nvmlFieldValue_t * len(ids))()
        for value, id in zip(values, ids, strict=True):
            value.fieldId, value.valueType, value.value.ullVal = id, 3, known.get(str(id), 2**64 - 1)
            value.nvmlReturn = 0 if str(id) in known else nvml.NVML_ERROR_NOT_SUPPORTED
        return values

    def sram(card, status):
        status._obj.bThresholdExceeded = card.sram_exceeded
        return 0

    def next_event(events, _):
        return SimpleNamespace(eventData=events.pop()) if events else _refuse(nvml.NVML_ERROR_TIMEOUT)

    return {
        "nvmlInit": lambda: None,
        "nvmlSystemGetDriverVersion": lambda: "580.1",
        "nvmlEventSetCreate": list,
        "nvmlEventSetWait_v2": next_event,
        "nvmlDeviceRegisterEvents": lambda card, _, events: events.extend(card.xids),
    } | {
        f"nvmlDeviceGet{name}": answer
        for name, answer in {
            "Count": lambda: len(cards),
            "HandleByIndex": lambda index: handle(cards[index]),
            "HandleByPciBusId": lambda address: handle(next(card for card in cards if card.address == address)),
            "HandleByUUID": by_uuid,
            "PciInfo": pci,
            "UUID": lambda card: card.uuid,
            "Serial": lambda card: f"165{card.address[5:7]}",
            "VbiosVersion": lambda _: "96.00.99",
            "BoardPartNumber": lambda _: "692-2G520",
            "EnforcedPowerLimit": lambda _: 700_000,
            "MigMode": lambda card: [card.mig, card.mig],
            "MaxClockInfo": lambda _, clock: 1980 if clock == nvml.NVML_CLOCK_SM else 2619,
            "MemoryBusWidth": lambda _: 5120,
            "MaxPcieLinkGeneration": lambda _: 5,
            "CurrPcieLinkGeneration": lambda _: 5,
            "MaxPcieLinkWidth": lambda _: 16,
            "CurrPcieLinkWidth": lambda card: card.lanes,
            "ComputeRunningProcesses": processes,
            "FieldValues": field_values,
            "RemappedRows": lambda card: card.remapped,
            "SramEccErrorStatus": sram,
            "NvLinkState": lambda card, link: int(link < card.nvlinks),
        }.items()
    }


def _nvidia_cards():
    """As CUDA and NVIDIA's OpenCL see them: with an instance of MIG among them, only that."""
    cards = [card for card in node().cards if card.vendor == NVIDIA and card.is_given and not card.is_lost]
    if (visible := os.environ.get("CUDA_VISIBLE_DEVICES")) is not None:
        cards = [card for index, card in enumerate(cards) if {str(index), card.uuid} & set(visible.split(","))]
    return [card for card in cards if card.mig][:1] or cards


def list_devices(backend):
    if backend == "cuda":
        if node().cuda_error:
            raise RuntimeError(node().cuda_error)
        return [_cuda_device(card, ordinal) for ordinal, card in enumerate(_nvidia_cards())]
    if (driver := Path(os.environ["OCL_ICD_VENDORS"])) in probes.bundled_drivers():
        return _list_devices(backend)
    cards = [card for card in node().cards if driver.stem in card.opencl and card.is_given]
    platform = SimpleNamespace(name=driver.stem)
    cards = [card for card in cards if card.vendor != NVIDIA or card in _nvidia_cards()]
    if driver.stem.startswith("AMD") and (visible := os.environ.get("ROCR_VISIBLE_DEVICES")):
        cards = [cards[int(number)] for number in visible.split(",")]
    platform.get_devices = lambda: [_opencl_device(card, platform) for card in cards]
    with patch("pyopencl.get_platforms", lambda: [platform]):
        return _list_devices(backend)


def _cuda_device(card, ordinal):
    return DeviceInfo(
        "cuda", "CUDA", "", card.name, "gpu", (ordinal,), 16 if card.mig else 132, 80 * 2**30, 80 * 2**30, 50 * 2**20,
        49152, 1024, 4, False, frozenset({"fp64"}), 90, card.address, card.uuid + "-instance" * card.mig,
    )  # fmt: skip


def _opencl_device(card, platform):
    domain, number = (int(part, 16) for part in card.address.split(":")[:2])
    own = "cl_khr_pci_bus_info"
    if platform.name.startswith(("NVIDIA", "AMD")):
        own = "cl_nv_device_attribute_query" if card.vendor == NVIDIA else "cl_amd_device_attribute_query"

    @ctypes.CFUNCTYPE(ctypes.c_int, ctypes.c_void_p, ctypes.c_uint, ctypes.c_size_t, ctypes.c_void_p, ctypes.c_void_p)
    def get_device_info(_, what, size, out, __):
        ctypes.memmove(out, (ctypes.c_uint32 * 4)(domain, number, 0, 0), size)
        return 0 if (what, size) == (0x410F, 16) else -30

    dispatch = (ctypes.c_void_p * 4)(None, None, None, ctypes.cast(get_device_info, ctypes.c_void_p))
    handle = ctypes.pointer(ctypes.c_void_p(ctypes.addressof(dispatch)))
    return SimpleNamespace(
        name=card.opencl[platform.name], board_name_amd=card.name, platform=platform, type=4, driver_version="1.0",
        extensions=f"cl_khr_fp64 {own}", vendor_id=int(card.vendor, 16), image_support=False, host_unified_memory=False,
        compute_capability_major_nv=9, compute_capability_minor_nv=0, pci_domain_id_nv=domain, pci_bus_id_nv=number,
        pci_slot_id_nv=0, topology_amd=SimpleNamespace(bus=number, device=0, function=0), max_compute_units=132,
        global_mem_size=80 * 2**30, max_mem_alloc_size=20 * 2**30, local_mem_size=49152, max_work_group_size=1024,
        global_mem_cache_size=32768 if card.vendor == AMD else 2**22, native_vector_width_float=1,
        int_ptr=ctypes.addressof(handle.contents), kept=(get_device_info, dispatch, handle),
    )  # fmt: skip


def load(_):
    pass


def open_device(info):
    """The CPU, whatever the card."""
    from peakflow.backends.opencl import OpenclDevice

    os.environ["OCL_ICD_VENDORS"] = str(probes.bundled_drivers()[0])
    (cpu,) = _list_devices("opencl")
    (opened := folder() / "open" / (info.pci_address or "cpu")).mkdir(parents=True, exist_ok=True)
    (opened / str(os.getpid())).touch()
    device = OpenclDevice(replace(cpu, compute_units=1))
    device.stands_for = info
    return device
