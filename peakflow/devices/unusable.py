"""Why no back end lists a GPU that is on the bus: by design, for lack of a library, or because it is broken."""

import math
from collections.abc import Sequence

from peakflow.backends.info import DeviceInfo
from peakflow.devices import bus, mig
from peakflow.devices.bus import BusGpu
from peakflow.devices.probes import Probed
from peakflow.units import GIB

_MOST_INTEGRATED_BYTES = 2 * GIB
_NO_INSTANCE = "no CUDA-capable device"  # what cuInit says of MIG with no instance


def is_left_out_by_design(gpu: BusGpu, probed: Probed, devices: Sequence[DeviceInfo]) -> bool:
    if gpu.vendor == "NVIDIA":
        return _is_hidden_by_mig(gpu, probed, devices)
    if gpu.kernel_driver is None:  # Compute nodes often boot with `nomodeset`.
        return gpu.is_integrated
    # A card for displays is meant to compute only if ROCm is there and it has memory.
    return _is_small(gpu) or ((gpu.is_display or gpu.is_integrated) and not probed.has_rocm)


def _is_small(gpu: BusGpu) -> bool:
    return (bus.read_number(gpu.pci_address, "mem_info_vram_total") or math.inf) <= _MOST_INTEGRATED_BYTES


def _is_hidden_by_mig(gpu: BusGpu, probed: Probed, devices: Sequence[DeviceInfo]) -> bool:
    if not (board := probed.boards.get(gpu.pci_address)):
        return False
    if board.mig:  # It may have no instance, or not the first.
        is_driver_down = probed.has_broken_driver and not any(_NO_INSTANCE in text for text in probed.cuda_problems)
        return not is_driver_down or any(device.compute_capability for device in devices)
    if board.uuid in mig.whole_cards_given(probed.boards):  # It was asked for with no instance in sight.
        return False
    return mig.is_instance_named() or any(device.board.mig for device in devices)


def notes(left_out: Sequence[BusGpu]) -> list[str]:
    """That is no fault, but nobody should believe that these cards were tested."""
    told = []
    if hidden := [gpu.pci_address for gpu in left_out if gpu.vendor == "NVIDIA"]:
        told.append(
            f"not measured because of MIG: {', '.join(hidden)}. To measure an instance, name it in {mig.VISIBLE}"
        )
    if cards := [
        gpu.pci_address for gpu in left_out if gpu.vendor == "AMD" and not (gpu.is_integrated or _is_small(gpu))
    ]:
        told.append(f"not measured: the AMD GPU at {', '.join(cards)}, which needs ROCm's OpenCL runtime")
    return told


def is_broken(gpu: BusGpu, probed: Probed, devices: Sequence[DeviceInfo]) -> bool:
    if gpu.kernel_driver not in ("nvidia", "amdgpu") or _has_working_twin(gpu, devices):
        return True
    lists_others = any(board.uuid for board in probed.boards.values()) and gpu.pci_address not in probed.boards
    return gpu.vendor == "NVIDIA" and (probed.has_broken_driver or lists_others)


def _has_working_twin(gpu: BusGpu, devices: Sequence[DeviceInfo]) -> bool:
    working = {device.pci_address for device in devices}
    return any(other.name == gpu.name and other.pci_address in working for other in bus.scan())


def reason(gpu: BusGpu, problems: Sequence[str], devices: Sequence[DeviceInfo]) -> str:
    state = f"its kernel driver is {gpu.kernel_driver}" if gpu.kernel_driver else "it has no kernel driver"
    driver = "NVIDIA's driver" if gpu.vendor == "NVIDIA" else "ROCm's OpenCL runtime"
    advice = f"install or repair {driver}"
    if _has_working_twin(gpu, devices):
        advice = "another card of this model works, so look for this one in `dmesg`, and reboot the node"
    causes = "".join(f". {problem}" for problem in problems)
    return f"the GPU is on the bus, but no back end can use it ({state}); {advice}{causes}"
