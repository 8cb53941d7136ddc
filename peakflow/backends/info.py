"""What is known of a device before it is opened."""

from dataclasses import dataclass

FEATURES = {
    "fp64": "fp64 arithmetic",
    "fp16": "fp16 arithmetic",
    "bf16": "bf16 arithmetic",
    "int8_dot": "integer dot product",
    "image": "images",
    "map": "mapping of buffers into host memory",
}
# NVLink, or the farthest that a copy over PCIe has to go: as nvidia-smi's PIX, PXB, PHB, NODE and SYS.
LINKS = ("nvlink", "switch", "switches", "host_bridge", "numa_node", "sockets", "unknown")


@dataclass(frozen=True)
class Board:
    """What the vendor's driver says of a card. None where it does not say."""

    uuid: str | None = None  # NVIDIA only
    driver: str | None = None
    serial: str | None = None
    vbios: str | None = None
    part_number: str | None = None
    power_limit_w: float | None = None
    ecc: bool | None = None
    mig: bool | None = None
    max_clock_mhz: int | None = None
    max_memory_clock_mhz: int | None = None
    bus_width_bits: int | None = None
    max_pcie_generation: int | None = None
    max_pcie_width: int | None = None
    links: tuple[tuple[str, str], ...] = ()  # the PCI address of each other card, and the kind of link to it


@dataclass(frozen=True)
class Peer:
    """Another GPU that a device can copy to directly."""

    pci_address: str
    link: str = "unknown"  # one of LINKS


@dataclass(frozen=True)
class DeviceInfo:
    """One device as one back end and platform sees it."""

    backend: str
    platform: str
    driver: str
    name: str
    kind: str  # gpu, cpu or accelerator
    locator: tuple[int, ...]  # how its back end finds it again
    compute_units: int
    memory_bytes: int
    max_allocation_bytes: int
    cache_bytes: int
    local_memory_bytes: int
    max_group_size: int
    simd_bytes: int  # of a CPU's vector register
    shares_host_memory: bool
    features: frozenset[str]  # keys of FEATURES
    compute_capability: int = 0  # NVIDIA only: 90 stands for 9.0
    pci_address: str | None = None
    uuid: str | None = None
    vendor_id: int = 0  # on the PCI bus; OpenCL only
    former_name: str | None = None  # by which release 0.2 knew it, if not by this name or address
    peers: tuple[Peer, ...] = ()

    # Added by discovery
    environment: tuple[tuple[str, str], ...] = ()  # under which `locator` holds
    device_id: str = ""
    former_id: str | None = None
    index: int = 0  # of the physical device
    numa_node: int | None = None
    slot_width: int | None = None  # the PCIe lanes that the card and its slot both have
    board: Board = Board()

    @property
    def is_cpu(self) -> bool:
        return self.kind == "cpu"

    @property
    def group_size(self) -> int:
        """Items to a group for most kernels. A CPU runs a group's items in turn, so more than one gains nothing."""
        return 1 if self.is_cpu else min(256, 1 << self.max_group_size.bit_length() - 1)
