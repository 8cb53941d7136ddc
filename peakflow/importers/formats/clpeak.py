"""clpeak's tests under our names, for all its formats."""

import re
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from functools import lru_cache

from peakflow.importers.foreign_units import conversion
from peakflow.importers.parsing import Device, Log, Result, Unreadable, excerpt, measured, not_measured
from peakflow.lake.schema import Status

# Tests whose results are vector widths. None marks a test that only looks like one of ours.
_BY_WIDTH = {
    "single_precision_compute": "compute.fp32",
    "double_precision_compute": "compute.fp64",
    "half_precision_compute": "compute.fp16",
    "mixed_precision_compute": "compute.mixed",
    "integer_compute": "compute.int32",
    "integer_compute_fast": "compute.int24",
    "integer_compute_short": "compute.int16",
    "integer_compute_char": "compute.int8",
    "integer_compute_int8_dp": "compute.int8_dot",
    "global_memory_bandwidth": "memory.read",
    "bfloat16_compute": None,  # accumulates in fp32, where ours does so in bfloat16
    "local_memory_bandwidth": None,  # writes as much as it reads, where ours only reads
}
_TYPES = {
    "single_precision_compute": "float",
    "double_precision_compute": "double",
    "half_precision_compute": "half",
    "integer_compute": "int",
    "integer_compute_fast": "int",
    "integer_compute_short": "short",
    "integer_compute_char": "char",
    "global_memory_bandwidth": "float",
}
BACKENDS = "opencl|cuda|vulkan|metal|rocm|oneapi|cpu|onnx|litert|coreml"
VECTOR = re.compile(r"(?:float|double|half|int8_dp|int|char|short|mp|bf16_?)(2|4|8|16)?")

# The mapped results are absent: each times one step of map, memcpy and unmap, where ours time all three.
_BY_METRIC = {
    ("image_memory_bandwidth", "float4"): "memory.image",
    ("image_memory_bandwidth", "rgba32f"): "memory.image",
    ("global_memory_bandwidth", "read"): "memory.read",
    ("transfer_bandwidth", "h2d_pinned"): "transfer.h2d memory=pinned",
    ("transfer_bandwidth", "d2h_pinned"): "transfer.d2h memory=pinned",
    ("transfer_bandwidth", "enqueuewritebuffer"): "transfer.h2d memory=pageable blocking=true",
    ("transfer_bandwidth", "enqueuereadbuffer"): "transfer.d2h memory=pageable blocking=true",
    ("transfer_bandwidth", "enqueuewritebuffer_nonblocking"): "transfer.h2d memory=pageable blocking=false",
    ("transfer_bandwidth", "enqueuereadbuffer_nonblocking"): "transfer.d2h memory=pageable blocking=false",
    ("kernel_launch_latency", "dispatch"): "launch.dispatch",
    ("kernel_launch_latency", "roundtrip"): "launch.roundtrip",
    ("cublas-fp", "fp8_e4m3"): "gemm.kernel precision=fp8 library=cublas",
    ("cublas-int", "int8"): "gemm.kernel precision=int8 library=cublas",
    **{
        ("cublas-fp", precision): f"gemm.kernel precision={precision} library=cublas"
        for precision in ("fp32", "fp64", "tf32", "fp16", "bf16", "fp8_e5m2")
    },
}
# Only under CUDA: ROCm has tests of the same names. None of them uses Hopper's faster wgmma.
_TENSOR_CORES = {
    "wmma_fp64": "matrix.fp64 instruction=mma",
    "wmma_tf32": "matrix.tf32 instruction=mma",
    "wmma_fp16": "matrix.fp16 accumulate=fp32 instruction=mma",
    "wmma_fp16_f16": "matrix.fp16 accumulate=fp16 instruction=mma",
    "wmma_bf16": "matrix.bf16 instruction=mma",
    "wmma_fp8_e4m3": "matrix.fp8 format=e4m3 instruction=mma",
    "wmma_fp8_e5m2": "matrix.fp8 format=e5m2 instruction=mma",
    "wmma_int8_k32": "matrix.int8 instruction=mma",
    "wmma_int8": "matrix.int8 instruction=wmma",
}

_PREFIXES = {"n": 1e-9, "u": 1e-6, "\u00b5": 1e-6, "\u03bc": 1e-6, "m": 1e-3, "": 1.0}
_PREFIXES |= {"K": 1e3, "M": 1e6, "G": 1e9, "T": 1e12, "P": 1e15}
# The unit that earlier versions gave, and its size. A series must keep one unit, whatever its values.
_BASE_UNITS = {"FLOPS": ("gflops", 1e9), "OPS": ("gops", 1e9), "B/s": ("gbps", 1e9), "Texel/s": ("gtexels", 1e9)}
_BASE_UNITS["s"] = ("us", 1e-6)
SCALED_UNIT = re.compile(f"({'|'.join(_PREFIXES)})({'|'.join(_BASE_UNITS)})")

# A map cannot beat the same device's copies by more than pinning gains, nor any host link, unless it moves nothing.
_MOST_GAIN_OF_A_MAP = 5
_FASTEST_LINK = 1000
_DEVICE_FACTS = ("device", "backend", "platform", "driver", "compute_units")


@lru_cache(maxsize=64)
def device(
    name: str, backend: str, platform: str, driver: str = "", units: str = "", version: str | None = None
) -> Device:
    backend = backend.strip().lower()
    return Device(
        device=name.strip(),
        backend=backend,
        platform=platform.strip() or None,
        # Under CUDA clpeak gives the API's version, such as 13.0, and not the driver's.
        driver=None if backend == "cuda" else driver.strip() or None,
        compute_units=int(units) if re.fullmatch(r"[0-9]{1,6}", units) else None,
        source_version=version,
    )


def result(
    on: Device, test: str, metric: str, unit: str, text: str, status: str = "ok", line: int | None = None
) -> Result:
    """`text` is the value if the status is ok, and otherwise the reason."""
    return _outcome(_blank(on, test, metric, unit), text, status, line)


def scaled_result(
    on: Device, test: str, variant: str, metric: str, unit: str, text: str, status: str = "ok", line: int | None = None
) -> Result:
    """Of the versions after 2.1.2, which have joined some tests, and choose a unit's prefix by the value."""
    if test == "wmma":
        test = "wmma_fp16_f16" if metric == "fp16 f16acc" else f"wmma_{slug(metric)}"
    elif test == "cublas_gemm":
        test = "cublas-int" if metric.startswith("int") else "cublas-fp"
    blank = _blank(on, test, metric, unit)
    # A CPU runs a test once for each instruction set. Elsewhere the variant is a library's or a chip's version.
    axes = {**blank.axes, "variant": variant} if variant and on.backend == "cpu" else blank.axes
    blank, scale = replace(blank, axes=axes), 1.0
    if scaled := SCALED_UNIT.fullmatch(unit):
        base, size = _BASE_UNITS[scaled[2]]
        blank, scale = replace(blank, unit=base), _PREFIXES[scaled[1]] / size
    elif not conversion(unit):
        blank = replace(blank, higher_is_better=unit != "ppm")
    return _outcome(blank, text, status, line, scale)


def _blank(on: Device, test: str, metric: str, unit: str) -> Result:
    benchmark, axes = _our_point(on.backend, test, metric)
    return Result(on, benchmark, axes, unit, size_is_unstated=benchmark.startswith(("memory.", "transfer.")))


def _outcome(blank: Result, text: str, status: str, line: int | None, scale: float = 1) -> Result:
    if status == "ok":
        return measured(blank, text.strip(), line, scale)
    ours = Status.UNSUPPORTED if status in ("unsupported", "skipped") else Status.FAILED
    return not_measured(blank, ours, text, line)


@lru_cache(maxsize=1024)
def slug(text: str) -> str:
    return "_".join(re.findall(r"[a-z0-9]+", text.lower()))


def is_of_another_type(test: str, metric: str) -> bool:
    """Whether it is a vector width, but of a type that this test does not compute in."""
    return test in _TYPES and bool(VECTOR.fullmatch(metric)) and not metric.startswith(_TYPES[test])


def _our_point(backend: str, test: str, metric: str) -> tuple[str, dict[str, str]]:
    if point := _BY_METRIC.get((test, metric)) or (backend == "cuda" and _TENSOR_CORES.get(test)):
        benchmark, *axes = point.split()
        return benchmark, dict(axis.split("=") for axis in axes)
    own_name = f"clpeak.{test}"
    if test in _BY_WIDTH:
        if vector := VECTOR.fullmatch(metric):
            return _BY_WIDTH[test] or own_name, {"width": vector[1] or "1"}
        # The CPU back end measures one thread (ST) and all of them (MT).
        if not metric or metric.endswith(" MT"):
            return _BY_WIDTH[test] or own_name, {}
    return own_name, {"metric": metric} if metric else {}


def log(results: Iterable[Result], major: str | None = None) -> Log:
    versioned = [replace(one, major_version=major) if major else one for one in results]
    return Log("clpeak", list(_flagging_copies_within_the_host(list(_flagging_zero_copy_maps(versioned)))))


def require_format(version: str, known: Sequence[str] = ("2",), line: int | None = None) -> None:
    if version not in known:
        raise Unreadable(f"clpeak's format_version is {excerpt(version)}, not {' or '.join(known)}", line)


def from_entries(entries: Iterable[tuple[int | None, Mapping[str, str]]], version: str | None = None) -> list[Result]:
    """One run's flat entries. They have no device index, so a result that comes again is the next equal card's."""
    results = []
    seen: Counter[tuple[Device, str, str]] = Counter()
    for line, entry in entries:
        if absent := [name for name in ("backend", "device", "test", "unit") if not entry.get(name)]:
            raise Unreadable(f"an entry has no {absent[0]}", line)
        name, backend, platform, driver, units = (entry.get(fact, "") for fact in _DEVICE_FACTS)
        model = device(name, backend, platform, driver, units, version)
        test, metric = entry["test"], entry.get("metric", "")
        status = entry.get("status", "").lower() or "ok"
        text = entry.get("value" if status == "ok" else "reason", "")
        card = replace(model, ordinal=seen[model, test, metric])
        seen[model, test, metric] += 1
        results.append(result(card, test, metric, entry["unit"], text, status, line))
    return results


def _flagging_zero_copy_maps(results: list[Result]) -> Iterator[Result]:
    fastest_copy: dict[Device, float] = {}
    for one in results:
        if one.benchmark.startswith("transfer.") and one.status == Status.OK and one.number:
            fastest_copy[one.device] = max(one.number, fastest_copy.get(one.device, 0))
        if one.axes.get("metric") in ("enqueuemapbuffer", "enqueueunmap") and one.number is not None:
            most = min(_FASTEST_LINK, _MOST_GAIN_OF_A_MAP * fastest_copy.get(one.device, _FASTEST_LINK))
            if not 0 < one.number <= most:
                reason = f"a zero-copy map moves nothing, so {one.number:g} GB/s is no bandwidth"
                one = replace(one, status=Status.IMPLAUSIBLE, reason=reason)
        yield one


def _flagging_copies_within_the_host(results: list[Result]) -> Iterator[Result]:
    """clpeak asks for a buffer that the host can reach, and AMD's drivers then keep it in the host's memory.

    ROCm always does. Of the older drivers, a map that moves nothing shows it.
    """
    maps_nothing = {
        one.device
        for one in results
        if one.axes.get("metric") == "enqueuemapbuffer" and one.status == Status.IMPLAUSIBLE
    }
    for one in results:
        card, driver = one.device, one.device.driver or ""
        is_amd_gpu = (card.platform or "").startswith("AMD Accelerated") and "sse" not in driver
        is_copy = one.benchmark.startswith("transfer.") and one.axes.get("memory") == "pageable"
        if is_copy and is_amd_gpu and one.status == Status.OK and ("HSA" in driver or card in maps_nothing):
            reason = f"AMD's driver keeps this buffer in host memory, so {one.number:g} GB/s did not cross the link"
            one = replace(one, status=Status.IMPLAUSIBLE, reason=reason, formerly=one)
        yield one
