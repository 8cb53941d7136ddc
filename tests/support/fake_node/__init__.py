"""Nodes that we do not have: their sysfs, and the answers of NVML, CUDA and OpenCL.

A command that runs on one finds these cards in all of its processes. Kernels really run and are really checked, on the
CPU and at a small size. Only their rates are made up, as a share of the card's limit.
"""

import json
import os
import subprocess
import sys
from dataclasses import asdict, dataclass, field
from pathlib import Path

from tests.support import ROOT
from tests.support.lake_rows import peakflow

NVIDIA, AMD, INTEL = "0x10de", "0x1002", "0x8086"
KERNEL_DRIVERS = {NVIDIA: "nvidia", AMD: "amdgpu", INTEL: "i915"}


@dataclass
class Card:
    address: str
    name: str = "NVIDIA H100 80GB HBM3"
    vendor: str = NVIDIA
    pci_class: str = "0x030200"
    opencl: dict = field(default_factory=dict)  # by platform, the device's name there
    files: dict = field(default_factory=dict)  # in its folder of sysfs
    # NVML
    fields: dict = field(default_factory=dict)  # by id
    growth: dict = field(default_factory=dict)  # of fields, from one reading to the next
    remapped: tuple = (0, 0, 0, 0)
    sram_exceeded: bool = False
    nvlinks: int = 18
    xids: tuple = ()
    lanes: int = 16
    mig: bool = False
    jobs: int = 0  # of other people
    is_lost: bool = False  # It has fallen off the bus.
    is_given: bool = True  # to the container
    # By benchmark
    rates: dict = field(default_factory=dict)  # against a healthy card's. A list has one for each try.
    faults: dict = field(default_factory=dict)  # wrong_byte, errs_once, hang or crash

    @property
    def uuid(self):
        return f"GPU-{self.address}"


def hgx(cards=8, **of_card):
    """`card3={...}` changes that card."""
    return [Card(f"0000:{0x18 + number:02x}:00.0", **of_card.get(f"card{number}", {})) for number in range(cards)]


def write(path, text=""):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(f"{text}\n")


class Node:
    def __init__(self, folder, cards, cuda=True, dev="devtmpfs", cuda_error=None):
        """`dev` is the file system of /dev, which in a container is tmpfs."""
        self.folder, self.cards, root = folder, cards, folder / "root"
        for number, card in enumerate(cards):
            _plug(root, card, number)
        write(root / "proc/self/mounts", f"udev /dev {dev} rw 0 0")
        write(folder / "node.json", json.dumps({"cards": list(map(asdict, cards)), "cuda_error": cuda_error}))
        (folder / "vendors").mkdir(exist_ok=True)
        for platform in {platform for card in cards for platform in card.opencl}:
            write(folder / "vendors" / f"{platform}.icd", platform)
        write(folder / "site/sitecustomize.py", "from tests.support.fake_node.drivers import install\ninstall()")
        if cuda and any(card.vendor == NVIDIA for card in cards):
            write(folder / "site/pycuda/__init__.py")
        self.lake = folder / "lake"
        self.environment = {
            "FAKE_NODE": str(folder),
            "PYTHONPATH": os.pathsep.join([str(folder / "site"), str(ROOT)]),
            "OCL_ICD_VENDORS": str(folder / "vendors"),
            "PEAKFLOW_SHARED_CPUS": "1",
            "PEAKFLOW_LAKE": str(self.lake),
        }

    def peakflow(self, *arguments, **environment):
        return peakflow(*map(str, arguments), **self.environment | environment)

    def python(self, *arguments, **environment):
        environment = os.environ | self.environment | environment
        return subprocess.run([sys.executable, *arguments], env=environment, capture_output=True, text=True)

    def opened(self):
        """The addresses of the cards that any process has opened."""
        return {path.name for path in self.folder.glob("open/*")}


def _plug(root: Path, card, number):
    port = f"{card.address[:4]}:00:{number + 1:02x}.0"
    folder = root / "sys/devices" / port / card.address
    facts = {"vendor": card.vendor, "class": card.pci_class, "device": "0x2330", "max_link_width": 16}
    for name, text in (facts | card.files).items():
        write(folder / name, text)
    write(folder.parent / "max_link_width", card.files.get("../max_link_width", 16))
    write(root / "drivers" / KERNEL_DRIVERS[card.vendor])
    (folder / "driver").symlink_to(root / "drivers" / KERNEL_DRIVERS[card.vendor])
    (root / "sys/bus/pci/devices").mkdir(parents=True, exist_ok=True)
    for target in (folder, folder.parent):
        (root / "sys/bus/pci/devices" / target.name).symlink_to(target)
    if card.vendor == NVIDIA:
        facts = f"Model: \t {card.name}\nGPU UUID: \t {card.uuid}\nDevice Minor: \t {number}"
        write(root / "proc/driver/nvidia/gpus" / card.address / "information", facts)
    write(folder / f"drm/renderD{128 + number}/dev")
    if card.is_given:
        write(root / "dev" / (f"nvidia{number}" if card.vendor == NVIDIA else f"dri/renderD{128 + number}"))
    if card.vendor == AMD:
        domain, bus = (int(part, 16) for part in card.address.split(":")[:2])
        node = root / f"sys/class/kfd/kfd/topology/nodes/{number + 1}"
        write(node / "properties", f"simd_count 912\nlocation_id {bus << 8}\ndomain {domain}")
        write(node / "gpu_id", 1000 + number)
