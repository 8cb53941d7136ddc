"""What a card reports about itself, with one module for each vendor. A sick card can hang any call, so only children
make them."""

from peakflow.backends.info import Board
from peakflow.devices.telemetry import amd
from peakflow.devices.telemetry.sensors import Sensors


def sensors_at(pci_address: str | None, board: Board, uuid: str | None = None) -> Sensors:
    """`uuid` is CUDA's, which under MIG names the instance."""
    if pci_address and board.uuid:
        from peakflow.devices.telemetry.nvidia import NvidiaSensors  # Commands that only read load no driver.

        return NvidiaSensors(pci_address, f"MIG-{(uuid or '')[4:]}" if board.mig else None)
    return amd.AmdSensors(pci_address) if pci_address and amd.drives(pci_address) else Sensors()
