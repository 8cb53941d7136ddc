"""The CUDA back end, through PyCUDA. `cuda.bindings` fills in the calls that PyCUDA lacks."""

from collections.abc import Callable, Sequence
from functools import cached_property, partial
from typing import Any
from uuid import UUID

import numpy as np
import pycuda.driver as cuda
from cuda.bindings import driver

from peakflow.backends import nvrtc
from peakflow.backends.arguments import Argument, Buffer, Parameter, Shape, padded
from peakflow.backends.device import Array, Device, Kernel, Launch, Queues, Rect
from peakflow.backends.info import DeviceInfo, Peer
from peakflow.backends.nvrtc import unwrap
from peakflow.outcomes import Unsupported

_FEATURES_SINCE = {"fp64": 0, "image": 0, "fp16": 53, "int8_dot": 61, "bf16": 80}
_STREAM_NON_BLOCKING = 1
_HOLD_NANOSECONDS = 200_000


def list_devices() -> list[DeviceInfo | str]:
    cuda.init()
    if not nvrtc.runs_on(level := cuda.get_driver_version()):
        return [f"a driver for CUDA {level // 1000} is too old for {nvrtc.version()}; run `peakflow install-cuda`"]
    return [_describe(ordinal) for ordinal in range(cuda.Device.count())]


def _describe(ordinal: int) -> DeviceInfo | str:
    device, attribute = cuda.Device(ordinal), cuda.device_attribute
    major, minor = device.compute_capability()
    capability = 10 * major + minor
    if not nvrtc.supports(capability):
        return (
            f"{nvrtc.version()} cannot compile for the {device.name()} (sm_{capability}); run `peakflow install-cuda`"
        )
    others = [cuda.Device(other) for other in range(cuda.Device.count()) if other != ordinal]
    return DeviceInfo(
        backend="cuda",
        platform="CUDA",
        driver="",  # CUDA tells only its API level, so discovery asks NVML
        name=device.name(),
        kind="gpu",
        locator=(ordinal,),
        compute_units=device.get_attribute(attribute.MULTIPROCESSOR_COUNT),
        memory_bytes=device.total_memory(),
        max_allocation_bytes=device.total_memory(),
        cache_bytes=device.get_attribute(attribute.L2_CACHE_SIZE),
        local_memory_bytes=device.get_attribute(attribute.MAX_SHARED_MEMORY_PER_BLOCK),
        max_group_size=device.get_attribute(attribute.MAX_THREADS_PER_BLOCK),
        simd_bytes=4,
        shares_host_memory=bool(device.get_attribute(attribute.INTEGRATED)),
        features=frozenset(feature for feature, since in _FEATURES_SINCE.items() if capability >= since),
        compute_capability=capability,
        pci_address=device.pci_bus_id().lower(),
        uuid=_uuid(ordinal),
        peers=tuple(Peer(other.pci_bus_id().lower()) for other in others if device.can_access_peer(other)),
    )


def _uuid(ordinal: int) -> str:
    # Under MIG, the plain name in CUDA 12 gives the whole card's, and in CUDA 13 the instance's.
    query = getattr(driver, "cuDeviceGetUuid_v2", driver.cuDeviceGetUuid)
    return f"GPU-{UUID(bytes=bytes(unwrap(query(ordinal)).bytes))}"


def open_device(info: DeviceInfo) -> Device:
    return CudaDevice(info)


def load() -> None:
    cuda.init()


def compile_programs(info: DeviceInfo, programs: Sequence[str]) -> None:
    for program in programs:
        nvrtc.build(program, info.compute_capability)


class CudaKernel(Kernel):
    has_local_parameters = False

    def __init__(self, device: "CudaDevice", name: str, parameters: list[Parameter], function: Any) -> None:
        # Registers and __launch_bounds__ can hold it below the device's.
        most = function.get_attribute(cuda.function_attribute.MAX_THREADS_PER_BLOCK)
        super().__init__(device.info, name, parameters, most)
        self._device, self._function = device, function

    def _bind(self, grid: Shape, group: Shape, arguments: Sequence[Argument], local_bytes: int, queue: int) -> Launch:
        packed = b""
        for argument in arguments:
            value: Any = np.uint64(argument.handle) if isinstance(argument, Buffer) else argument
            packed += bytes(-len(packed) % value.dtype.alignment) + value.tobytes()
        # PyCUDA's public calls pack the arguments again for every launch, which doubles its cost.
        return partial(
            self._function._launch_kernel, padded(grid), padded(group), packed, local_bytes, self._device.queues[queue]
        )


class CudaDevice(Device):
    def __init__(self, info: DeviceInfo) -> None:
        super().__init__(info)
        cuda.init()
        self.compiler_version = nvrtc.version()
        self._context = cuda.Device(*info.locator).retain_primary_context()  # the one that cuBLAS uses
        self._context.push()
        self.queues = Queues(lambda: cuda.Stream(_STREAM_NON_BLOCKING))
        self._modules: dict[str, tuple[nvrtc.Compiled, Any]] = {}
        self._peers: dict[str, Any] = {}
        self._start, self._end = cuda.Event(), cuda.Event()
        self._marker = cuda.Event(cuda.event_flags.DISABLE_TIMING)

    def _build(self, program: str, name: str) -> Kernel:
        if program not in self._modules:
            compiled = nvrtc.build(program, self.info.compute_capability)
            self._modules[program] = compiled, cuda.module_from_buffer(compiled.cubin)
        compiled, module = self._modules[program]
        return CudaKernel(self, name, compiled.parameters(name), module.get_function(name))

    def free_bytes(self) -> int | None:
        return int(cuda.mem_get_info()[0])

    def _allocate(self, nbytes: int, placement: str, source: Array | None) -> Buffer:
        if placement != "device":
            raise Unsupported(f"{placement} is OpenCL's; CUDA's counterpart is pinned memory")
        memory = cuda.mem_alloc(nbytes)
        return Buffer(int(memory), nbytes, memory.free)

    def _pin(self, memory: str, nbytes: int) -> Array:
        flags = cuda.host_alloc_flags.WRITECOMBINED if memory == "write_combined" else 0
        pinned: Array = cuda.pagelocked_empty(nbytes, np.uint8, mem_flags=flags)
        return pinned

    def upload(self, target: Buffer, source: Array, offset: int = 0, queue: int = 0) -> None:
        cuda.memcpy_htod_async(target.handle + offset, source, self.queues[queue])

    def download(self, target: Array, source: Buffer, offset: int = 0, queue: int = 0) -> None:
        cuda.memcpy_dtoh_async(target, source.handle + offset, self.queues[queue])

    def upload_rect(self, target: Buffer, source: Array, rect: Rect, queue: int = 0) -> None:
        copy = _rect_copy(rect, rect.host_pitch, rect.buffer_pitch)
        copy.set_src_host(source[rect.host_offset :])
        copy.set_dst_device(target.handle + rect.buffer_offset)
        copy(self.queues[queue])

    def download_rect(self, target: Array, source: Buffer, rect: Rect, queue: int = 0) -> None:
        copy = _rect_copy(rect, rect.buffer_pitch, rect.host_pitch)
        copy.set_src_device(source.handle + rect.buffer_offset)
        copy.set_dst_host(target[rect.host_offset :])
        copy(self.queues[queue])

    def copy(self, target: Buffer, source: Buffer) -> None:
        cuda.memcpy_dtod_async(target.handle, source.handle, source.nbytes, self.queues[0])

    def image(self, source: Buffer, columns: int, rows: int) -> Buffer:
        if rows > self._context.get_device().get_attribute(cuda.device_attribute.MAXIMUM_TEXTURE2D_HEIGHT):
            raise Unsupported(f"an image of {columns} by {rows} is larger than the device allows")
        layout = cuda.ArrayDescriptor()
        layout.width, layout.height, layout.num_channels = columns, rows, 4
        layout.format = cuda.array_format.UNSIGNED_INT32
        array, row_bytes = cuda.Array(layout), source.nbytes // rows
        copy = _rect_copy(Rect(row_bytes, rows, 0, 0, 0, 0), row_bytes, row_bytes)
        copy.set_src_device(source.handle)
        copy.set_dst_array(array)
        copy(self.queues[0])
        resource, sampling = driver.CUDA_RESOURCE_DESC(), driver.CUDA_TEXTURE_DESC()
        resource.resType = driver.CUresourcetype.CU_RESOURCE_TYPE_ARRAY
        resource.res.array.hArray = driver.CUarray(array.handle)
        sampling.flags = driver.CU_TRSF_READ_AS_INTEGER
        texture = unwrap(driver.cuTexObjectCreate(resource, sampling, None))
        return self._track(
            Buffer(int(texture), source.nbytes, lambda: (driver.cuTexObjectDestroy(texture), array.free()))
        )

    def allocate_on_peer(self, nbytes: int, address: str, before_opening: Callable[[], None]) -> Buffer:
        if address not in self._peers:
            ordinal = [cuda.Device(one).pci_bus_id().lower() for one in range(cuda.Device.count())].index(address)
            before_opening()
            context = cuda.Device(ordinal).retain_primary_context()
            cuda.Context.enable_peer_access(context)
            self._peers[address] = context
        self._peers[address].push()
        try:
            return self.allocate(nbytes)
        finally:
            cuda.Context.pop()

    def order(self, first: int, then: int) -> None:
        self._marker.record(self.queues[first])
        self.queues[then].wait_for_event(self._marker)

    def finish(self) -> None:
        for stream in self.queues.values():
            stream.synchronize()

    @cached_property
    def _hold(self) -> Launch:
        return self.kernel("hold.cu", "hold", {}).bind(1, 1, np.uint32(_HOLD_NANOSECONDS))

    def elapsed(self, enqueue: Launch) -> float:
        self._hold()
        self._start.record(self.queues[0])
        enqueue()
        self._end.record(self.queues[0])
        self.finish()
        return float(self._end.time_since(self._start)) * 1e-3


def _rect_copy(rect: Rect, source_pitch: int, target_pitch: int) -> Any:
    copy = cuda.Memcpy2D()
    copy.width_in_bytes, copy.height = rect.row_bytes, rect.rows
    copy.src_pitch, copy.dst_pitch = source_pitch, target_pitch
    return copy
