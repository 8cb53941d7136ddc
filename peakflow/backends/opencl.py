"""The OpenCL back end, through PyOpenCL."""

import ctypes
import operator
import re
from collections.abc import Sequence
from functools import partial
from typing import Any

import numpy as np
import pyopencl as cl

from peakflow.backends.arguments import Argument, Buffer, Kind, LocalMemory, Parameter, Shape, describe, padded
from peakflow.backends.device import Array, Device, Kernel, Launch, Queues, Rect
from peakflow.backends.info import DeviceInfo
from peakflow.backends.source import in_file_lines, opencl_options
from peakflow.outcomes import CompileError, PointError, UnknownKernel, Unsupported
from peakflow.system import host
from peakflow.units import MIB

_FEATURES = {"cl_khr_fp64": "fp64", "cl_khr_fp16": "fp16", "cl_khr_integer_dot_product": "int8_dot"}
_PCI_BUS_INFO = 0x410F
_MESA_VERSIONS = re.compile(r" \([^()]*\b(LLVM|DRM) [^()]*\)$")  # which change with every kernel
# AMD's drivers tell the first cache. Behind it, these chips have up to so much.
_LAST_CACHES = {r"gfx9[45]": 256 * MIB, r"gfx1(03|10|20)|navi[234]\d": 128 * MIB}
_PLACEMENTS = {
    "device": 0,
    "alloc_host_ptr": cl.mem_flags.ALLOC_HOST_PTR,
    "use_host_ptr": cl.mem_flags.USE_HOST_PTR,
    "copy_host_ptr": cl.mem_flags.COPY_HOST_PTR,
}
_MAP_FLAGS = {"read": cl.map_flags.READ, "write": cl.map_flags.WRITE_INVALIDATE_REGION}
_INTEGER_BYTES = {"char": 1, "short": 2, "int": 4, "long": 8, "u32": 4, "u64": 8}
_SCALARS = {
    **{
        sign + name: Parameter((Kind.INTEGER,), nbytes) for name, nbytes in _INTEGER_BYTES.items() for sign in ("", "u")
    },
    **{name: Parameter((Kind.FLOAT,), nbytes) for name, nbytes in {"half": 2, "float": 4, "double": 8}.items()},
}


def list_devices() -> list[DeviceInfo | str]:
    try:
        platforms = cl.get_platforms()
    except cl.Error:
        return ["it does not load, or has no hardware here; reinstall the driver or remove this file"]
    listed: list[DeviceInfo | str] = []
    for platform_index, platform in enumerate(platforms):
        try:
            devices = platform.get_devices()
            listed += [_describe(device, (platform_index, index)) for index, device in enumerate(devices)]
            if not devices:
                listed.append(f"the platform {platform.name} has no devices")
        except cl.Error as error:
            listed.append(f"a platform cannot list its devices ({error}); reinstall the driver")
    return listed


def _describe(device: Any, locator: tuple[int, int]) -> DeviceInfo:
    extensions = device.extensions.split()
    kind = "gpu" if device.type & cl.device_type.GPU else "cpu" if device.type & cl.device_type.CPU else "accelerator"
    # PoCL's name for a CPU changes with its version, and an identity must not.
    name = host.cpu_model() if kind == "cpu" else _MESA_VERSIONS.sub("", listed := device.name.strip())
    former_name = host.unnamed_cpu() if kind == "cpu" else listed
    capability, pci_address = 0, None
    if "cl_nv_device_attribute_query" in extensions:
        capability = 10 * device.compute_capability_major_nv + device.compute_capability_minor_nv
        pci_address = f"{device.pci_domain_id_nv:04x}:{device.pci_bus_id_nv:02x}:{device.pci_slot_id_nv:02x}.0"
        former_name = None
    elif "cl_amd_device_attribute_query" in extensions and kind == "gpu":
        name, place, former_name = device.board_name_amd or name, device.topology_amd, None
        pci_address = f"0000:{place.bus & 0xFF:02x}:{place.device:02x}.{place.function}"  # Discovery finds the domain.
    elif "cl_khr_pci_bus_info" in extensions and kind != "cpu":
        pci_address = _pci_address(device)
    last_cache = next((nbytes for chips, nbytes in _LAST_CACHES.items() if re.search(chips, device.name)), 0)
    features = {_FEATURES[extension] for extension in extensions if extension in _FEATURES}
    return DeviceInfo(
        backend="opencl",
        platform=device.platform.name.strip(),
        driver=device.driver_version.strip(),
        name=name,
        kind=kind,
        locator=locator,
        compute_units=device.max_compute_units,
        memory_bytes=device.global_mem_size,
        max_allocation_bytes=device.max_mem_alloc_size,
        cache_bytes=max(device.global_mem_cache_size, last_cache * (kind == "gpu")),
        local_memory_bytes=device.local_mem_size,
        max_group_size=device.max_work_group_size,
        simd_bytes=4 * device.native_vector_width_float,
        shares_host_memory=kind == "cpu" or bool(device.host_unified_memory),
        features=frozenset(features | {"map"} | ({"image"} if device.image_support else set())),
        compute_capability=capability,
        pci_address=pci_address,
        vendor_id=device.vendor_id,
        former_name=former_name if pci_address or former_name != name else None,
    )


def _pci_address(device: Any) -> str | None:
    """PyOpenCL does not wrap this query. A handle points to its driver's functions, of which this is the fourth."""
    table = ctypes.cast(device.int_ptr, ctypes.POINTER(ctypes.POINTER(ctypes.c_void_p)))[0]
    arguments = ctypes.c_void_p, ctypes.c_uint, ctypes.c_size_t, ctypes.c_void_p, ctypes.c_void_p
    place = (ctypes.c_uint32 * 4)()
    if ctypes.CFUNCTYPE(ctypes.c_int, *arguments)(table[3])(device.int_ptr, _PCI_BUS_INFO, 16, place, None):
        return None
    return "{:04x}:{:02x}:{:02x}.{}".format(*place)


def open_device(info: DeviceInfo) -> Device:
    return OpenclDevice(info)


def load() -> None:
    cl.get_platforms()


def compile_programs(info: DeviceInfo, programs: Sequence[str]) -> None:
    device = OpenclDevice(info)
    for program in programs:
        device.build_program(program)


def _parameter(kernel: Any, position: int) -> Parameter:
    try:
        type_name = kernel.get_arg_info(position, cl.kernel_arg_info.TYPE_NAME).rstrip("\0")
        space = kernel.get_arg_info(position, cl.kernel_arg_info.ADDRESS_QUALIFIER)
    except cl.Error:  # a driver need not tell of a program that came from a cache
        return Parameter()
    if type_name.endswith("*"):
        return Parameter((Kind.LOCAL if space == cl.kernel_arg_address_qualifier.LOCAL else Kind.BUFFER,))
    return _SCALARS.get(type_name, Parameter())


def _value(argument: Argument) -> Any:
    if isinstance(argument, Buffer):
        return argument.handle
    return cl.LocalMemory(int(argument.nbytes)) if isinstance(argument, LocalMemory) else argument


class OpenclKernel(Kernel):
    def __init__(self, device: "OpenclDevice", name: str, parameters: list[Parameter], kernel: Any) -> None:
        # Not the kernel's own highest group size, which NVIDIA's driver understates.
        super().__init__(device.info, name, parameters, device.info.max_group_size)
        self._device, self._kernel = device, kernel
        self._arguments: list[Any] = []

    def _bind(self, grid: Shape, group: Shape, arguments: Sequence[Argument], local_bytes: int, queue: int) -> Launch:
        values = list(map(_value, arguments))
        keep, enqueue = self._device.events.append, cl.enqueue_nd_range_kernel
        items = tuple(map(operator.mul, grid, group))
        shape = (self._device.queues[queue], self._kernel, items, group)

        def launch() -> None:
            if self._arguments is not values:  # arguments belong to the kernel, which launches share
                self._arguments = values
                for position, value in enumerate(values):
                    try:
                        self._kernel.set_arg(position, value)
                    except cl.Error as error:
                        given = describe(arguments[position])
                        raise PointError(
                            f"argument {position + 1} of the kernel {self._name} cannot be {given} ({error})"
                        ) from None
            try:
                keep(enqueue(*shape))
            except cl.Error:
                self._require_declared(padded(group))
                raise

        return launch

    def _require_declared(self, group: Shape) -> None:
        query = cl.kernel_work_group_info.COMPILE_WORK_GROUP_SIZE
        declared = tuple(self._kernel.get_work_group_info(query, self._kernel.context.devices[0]))
        if all(declared) and group != declared:
            raise PointError(f"the kernel {self._name} declares groups of {declared}, not {group}")


class OpenclDevice(Device):
    def __init__(self, info: DeviceInfo) -> None:
        super().__init__(info)
        platform_index, device_index = info.locator
        device = cl.get_platforms()[platform_index].get_devices()[device_index]
        self.compiler_version = " ".join(device.platform.version.split())
        self._context = cl.Context([device])
        # Profiling adds microseconds to each command, which a program that does not ask for it never pays.
        self._queues_by_timer = {
            timer: Queues(partial(cl.CommandQueue, self._context, properties=properties))
            for timer, properties in (("device", cl.command_queue_properties.PROFILING_ENABLE), ("host", 0))
        }
        self.begin_point("device")
        self._programs: dict[str, Any] = {}
        # Dropping a copy's event blocks until the copy ends, so all are kept until `finish`.
        self.events: list[Any] = []
        self._is_profiling = False

    def begin_point(self, timer: str) -> None:
        self.queues = self._queues_by_timer[timer]
        super().begin_point(timer)

    def build_program(self, program: str) -> Any:
        if program not in self._programs:
            options = [*opencl_options(self.info, program), *["-cl-kernel-arg-info"] * bool(self.own_kernels)]
            try:
                self._programs[program] = cl.Program(self._context, program).build(options)
            except cl.Error as error:
                raise CompileError(in_file_lines(_build_log(str(error)), program)) from None
        return self._programs[program]

    def _build(self, program: str, name: str) -> Kernel:
        built = self.build_program(program)
        try:
            kernel = cl.Kernel(built, name)
            count = kernel.num_args  # NVIDIA's driver makes a kernel of any name, and fails only here
        except cl.Error:
            if name in (names := re.findall(r"\w+", built.get_info(cl.program_info.KERNEL_NAMES))):
                raise
            raise UnknownKernel(name, names) from None
        parameters = [_parameter(kernel, n) if self.own_kernels else Parameter() for n in range(count)]
        return OpenclKernel(self, name, parameters, kernel)

    def _allocate(self, nbytes: int, placement: str, source: Array | None) -> Buffer:
        memory = cl.Buffer(self._context, cl.mem_flags.READ_WRITE | _PLACEMENTS[placement], nbytes, source)
        return Buffer(memory, nbytes, memory.release)

    def _pin(self, memory: str, nbytes: int) -> Array:
        if memory != "pinned":
            raise Unsupported("OpenCL has no write-combined host memory")
        self.require_room(nbytes)
        # Drivers pin what they allocate for the host. It stays mapped for as long as the array lives.
        return self.map(self._allocate(nbytes, "alloc_host_ptr", None), "write")

    def _enqueue_copy(self, queue: int, target: Any, source: Any, **options: Any) -> None:
        self.events.append(cl.enqueue_copy(self.queues[queue], target, source, **options))

    def upload(self, target: Buffer, source: Array, offset: int = 0, queue: int = 0) -> None:
        self._enqueue_copy(queue, target.handle, source, dst_offset=offset, is_blocking=False)

    def download(self, target: Array, source: Buffer, offset: int = 0, queue: int = 0) -> None:
        self._enqueue_copy(queue, target, source.handle, src_offset=offset, is_blocking=False)

    def upload_rect(self, target: Buffer, source: Array, rect: Rect, queue: int = 0) -> None:
        self._enqueue_copy(queue, target.handle, source[rect.host_offset :], **_rect_options(rect))

    def download_rect(self, target: Array, source: Buffer, rect: Rect, queue: int = 0) -> None:
        self._enqueue_copy(queue, target[rect.host_offset :], source.handle, **_rect_options(rect))

    def copy(self, target: Buffer, source: Buffer) -> None:
        self._enqueue_copy(0, target.handle, source.handle, byte_count=source.nbytes)

    def map(self, buffer: Buffer, access: str) -> Array:
        mapped: Array
        mapped, _ = cl.enqueue_map_buffer(
            self.queues[0], buffer.handle, _MAP_FLAGS[access], 0, (buffer.nbytes,), np.uint8
        )
        return mapped

    def unmap(self, mapped: Array) -> None:
        mapping: Any = mapped.base
        self.events.append(mapping.release(self.queues[0]))

    def order(self, first: int, then: int) -> None:
        # Not a marker: on NVIDIA's driver one holds up the kernels of all queues.
        queue = self.queues[first]
        if last := next((event for event in reversed(self.events) if event.command_queue == queue), None):
            queue.flush()  # a queue may wait only for commands that were flushed
            self.events.append(cl.enqueue_barrier(self.queues[then], wait_for=[last]))

    def finish(self) -> None:
        if len(self.queues) > 1:
            for queue in self.queues.values():
                queue.flush()
        for queue in self.queues.values():
            queue.finish()
        if not self._is_profiling:  # what is timed may itself wait
            self.events.clear()

    def mark(self, queue: int) -> None:
        """Make this moment count for `elapsed`, around commands that a library enqueues."""
        self.events.append(cl.enqueue_marker(self.queues[queue]))

    def _profiles(self, enqueue: Launch) -> tuple[Any, Any]:
        first, self._is_profiling = len(self.events), True
        try:
            enqueue()
        finally:
            self._is_profiling = False
        if len(self.events) == first:
            raise PointError("the run enqueued nothing for the device to time")
        self.queues[0].finish()
        return self.events[first].profile, self.events[-1].profile

    def elapsed(self, enqueue: Launch) -> float:
        first, last = self._profiles(enqueue)
        return float(last.end - first.start) * 1e-9

    def dispatch_delay(self, launch: Launch) -> float:
        profile, _ = self._profiles(launch)
        self.finish()
        return float(profile.start - profile.queued) * 1e-9

    def image(self, source: Buffer, columns: int, rows: int) -> Buffer:
        device = self._context.devices[0]
        if columns > device.image2d_max_width or rows > device.image2d_max_height:
            raise Unsupported(f"an image of {columns} by {rows} is larger than the device allows")
        layout = cl.ImageFormat(cl.channel_order.RGBA, cl.channel_type.UNSIGNED_INT32)
        image = cl.create_image(self._context, cl.mem_flags.READ_ONLY, layout, (columns, rows))
        self._enqueue_copy(0, image, source.handle, offset=0, origin=(0, 0), region=(columns, rows))
        return self._track(Buffer(image, source.nbytes, image.release))


def _build_log(message: str) -> str:
    """The compiler's own words, without what PyOpenCL and PoCL put around them."""
    log = re.sub(r"\A.*?^Build on <[^\n]*", "", message, count=1, flags=re.S | re.M)
    noise = r"^(\(options: |\(source saved as |Device .* failed to build).*| <Spelling=[^>\n]*>"
    return re.sub(noise, "", log, flags=re.M).strip() or message


def _rect_options(rect: Rect) -> dict[str, Any]:
    row, column = divmod(rect.buffer_offset, rect.buffer_pitch)
    return {
        "buffer_origin": (column, row),
        "host_origin": (0, 0),
        "region": (rect.row_bytes, rect.rows),
        "buffer_pitches": (rect.buffer_pitch,),
        "host_pitches": (rect.host_pitch,),
        "is_blocking": False,
    }
