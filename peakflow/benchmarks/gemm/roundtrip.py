"""The ways in which host matrices get to the device and C gets back. Each is a list of named steps."""

from collections.abc import Sequence

from peakflow.backends.device import Array, Buffer, Device, Launch, Rect
from peakflow.benchmarks.gemm.library import Library
from peakflow.benchmarks.gemm.problem import Gemm

Steps = dict[str, Launch]


class RoundTrip:
    """Whole padded matrices, moved by plain copies between buffers that are made for each trip."""

    placement, host_memory = "device", "pageable"

    def __init__(self, device: Device, library: Library, gemm: Gemm, memory: Sequence[Array]) -> None:
        self.device, self.on_host, self.memory = device, gemm, memory
        self.on_device = self.layout(gemm)
        self.bind = library.plan(self.on_device, 0)
        self.buffers: list[Buffer] = []
        self.shape = library.shape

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

    def run(self) -> None:
        for step in self.steps().values():
            step()

    def kept_buffers(self) -> list[Buffer]:
        """Those that outlast a trip, and would let the next one pass its check on stale data."""
        return []

    def allocate(self) -> None:
        self.buffers = [self.device.allocate(x.nbytes, self.placement) for x in self.on_device.matrices]

    def inputs(self) -> range:
        """Of A, B and C. With beta 0, C goes up only if the way back would overwrite its padding."""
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


class AllocHostPtrTrip(RoundTrip):
    placement = "alloc_host_ptr"


class CopyHostPtrTrip(RoundTrip):
    """Making the buffers is the upload."""

    placement = "copy_host_ptr"

    def allocate(self) -> None:
        self.buffers = [
            self.device.allocate(len(memory), self.placement, memory)
            if index in self.inputs()
            else self.device.allocate(len(memory))
            for index, memory in enumerate(self.memory)
        ]

    def upload(self) -> None:
        pass


class UseHostPtrTrip(CopyHostPtrTrip):
    """The buffers are the host's matrices, and the driver moves what it must."""

    placement = "use_host_ptr"

    def inputs(self) -> range:
        return range(3)

    def download(self) -> None:
        self.device.unmap(self.device.map(self.buffers[2], "read"))  # only a map brings the host's copy up to date


class RectTrip(RoundTrip):
    """Packed buffers and rect copies, so that padding never travels."""

    @staticmethod
    def layout(gemm: Gemm) -> Gemm:
        return gemm.packed()

    def upload(self) -> None:
        for index in self.inputs():
            self.device.upload_rect(self.buffers[index], self.memory[index], rect(self.on_host, self.on_device, index))

    def download(self) -> None:
        self.device.download_rect(self.memory[2], self.buffers[2], rect(self.on_host, self.on_device, 2))


class PinnedTrip(RectTrip):
    """Rect copies from pinned matrices into buffers that are kept."""

    host_memory = "pinned"

    def __init__(self, device: Device, library: Library, gemm: Gemm, memory: Sequence[Array]) -> None:
        super().__init__(device, library, gemm, memory)
        self.allocate()
        self.launch = self.bind(*self.buffers)

    def kept_buffers(self) -> list[Buffer]:
        return self.buffers

    def steps(self) -> Steps:
        return {"upload": self.upload, "multiply": self.launch, "download": self.download}


def rect(on_host: Gemm, on_device: Gemm, index: int) -> Rect:
    """The copy of A, B or C."""
    return on_host.matrices[index].rect(on_device.matrices[index])
