"""The ways in which host matrices get to the device and C gets back. Each is a list of named steps."""

from collections.abc import Sequence

from peakflow.backends.device import Array, Buffer, Device, Launch
from peakflow.benchmarks.gemm.library import Library
from peakflow.benchmarks.gemm.problem import Gemm

Steps = dict[str, Launch]


class RoundTrip:
    """Whole padded matrices, moved by plain copies between buffers that are made for each trip."""

    placement = "device"

    def __init__(self, device: Device, library: Library, gemm: Gemm, memory: Sequence[Array]) -> None:
        self.device, self.on_host, self.memory = device, gemm, memory
        self.on_device = self.layout(gemm)
        self.bind = library.plan(self.on_device, 0)
        self.buffers: list[Buffer] = []

    @staticmethod
    def layout(gemm: Gemm) -> Gemm:
        return gemm

    def steps(self) -> Steps:
        return {
            "allocate": self.allocate,
            "upload": self.upload,
            "multiply": self.multiply,
            "download": self.download,
            "release": self.release,
        }

    def allocate(self) -> None:
        self.buffers = [self.device.allocate(x.nbytes, self.placement) for x in self.on_device.matrices]

    def inputs(self) -> range:
        """Of A, B and C. With beta 0, C goes up only if the way back would spoil its padding."""
        c = self.on_device.c
        return range(3 if self.on_host.beta or c != c.packed() else 2)

    def upload(self) -> None:
        for index in self.inputs():
            self.device.upload(self.buffers[index], self.memory[index])

    def multiply(self) -> None:
        self.bind(*self.buffers)()

    def download(self) -> None:
        self.device.download(self.memory[2], self.buffers[2])

    def release(self) -> None:
        self.device.finish()
        for buffer in self.buffers:
            self.device.release(buffer)


class RectTrip(RoundTrip):
    """Packed buffers and rect copies, so that padding never travels."""

    @staticmethod
    def layout(gemm: Gemm) -> Gemm:
        return gemm.packed()

    def upload(self) -> None:
        for index in self.inputs():
            rect = self.on_host.matrices[index].rect(self.on_device.matrices[index])
            self.device.upload_rect(self.buffers[index], self.memory[index], rect)

    def download(self) -> None:
        self.device.download_rect(self.memory[2], self.buffers[2], self.on_host.c.rect(self.on_device.c))


MODES: dict[str, type[RoundTrip]] = {"rect": RectTrip}
