"""OpenCL and CUDA behind one interface. A back end's module loads its driver, so only children import it."""

from collections.abc import Sequence
from importlib import import_module

from peakflow.backends.device import Device
from peakflow.backends.info import DeviceInfo


def list_devices(backend: str) -> list[DeviceInfo | str]:
    """Each device that this process sees, or in its place why it is unusable."""
    listed: list[DeviceInfo | str] = import_module(f"{__name__}.{backend}").list_devices()
    return listed


def open_device(info: DeviceInfo) -> Device:
    device: Device = import_module(f"{__name__}.{info.backend}").open_device(info)
    return device


def load(info: DeviceInfo) -> None:
    """Start the driver. That is slow, and takes nothing of the device."""
    import_module(f"{__name__}.{info.backend}").load()


def compile_programs(info: DeviceInfo, programs: Sequence[str]) -> None:
    """Only to fill the compiler's cache."""
    import_module(f"{__name__}.{info.backend}").compile_programs(info, programs)
