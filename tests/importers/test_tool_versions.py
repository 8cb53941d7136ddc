"""The oldest and newest output of each tool, and runs with unusual options."""

import json

import pytest

from tests.importers.test_formats import outcomes, rows_of
from tests.support.import_samples import (
    AMD_CLPEAK,
    EARLY_BANDWIDTH,
    bandwidth_log,
    clpeak_log,
    nvbandwidth_copies,
    nvbandwidth_log,
)

EARLY_CUDA = """
=== CUDA backend ===

CUDA Device: Toy GPU
  SMs           : 8

  Single-precision compute (GFLOPS)
    float : 900.00

  Transfer bandwidth (GBPS)
    Host->Dev (pinned)  : 12.00
"""
NEWEST = """Backend: CUDA
  Device 1: Toy GPU
    SMs              : 8

    Single-precision compute
      The speed of plain arithmetic.

      float    : 15.0 TFLOPS  (was 14.0 TFLOPS, +7.1% better)

    Tensor cores (WMMA / mma.sync)
      fp16 f16acc : 1.20 PFLOPS
a driver's warning
      int8 2:4    : 300 TOPS

    Cache bandwidth (read)
      L1 MT    : 950 GB/s

    Kernel launch latency
      dispatch  : 900 ns
      roundtrip : 6.50 \u00b5s
"""
NEWEST_ROWS = [
    ("compute.fp32", 15000, "GFLOP/s"),
    ("matrix.fp16", 1.2e6, "GFLOP/s"),
    ("clpeak.wmma_int8_2_4", 3e5, "GOP/s"),
    ("clpeak.cache_bandwidth_read", 950, "GB/s"),
    ("launch.dispatch", 0.9, "us"),
    ("launch.roundtrip", 6.5, "us"),
]


def columns(text, *names):
    return [tuple(row[name] for name in names) for row in rows_of(text)]


def test_early_clpeak_2_gives_each_back_end_its_own_device():
    text = f"=== OpenCL backend ===\n{clpeak_log(device='Toy CPU')}{clpeak_log(device='Other CPU')}{EARLY_CUDA}"
    assert columns(text, "device", "backend", "benchmark", "value", "method")[3:] == [
        ("Other CPU", "opencl", "compute.fp32", 100, "clpeak 2"),
        ("Toy GPU", "cuda", "compute.fp32", 900, "clpeak 2"),
        ("Toy GPU", "cuda", "transfer.h2d", 12, "clpeak 2"),
    ]
    assert outcomes(EARLY_CUDA) == [900, 12]


@pytest.mark.parametrize("indent", [None, " ", ""])
def test_the_newest_clpeak_has_a_unit_after_each_value(indent):
    lines = NEWEST.replace("      The speed of plain arithmetic.\n\n", "").splitlines()
    text = NEWEST if indent is None else "".join(indent * x.startswith(" ") + " ".join(x.split()) + "\n" for x in lines)
    assert columns(text, "benchmark", "value", "unit") == NEWEST_ROWS
    assert set(columns(text, "device_id", "compute_units")) == {("desk/Toy GPU/1", 8)}


def test_each_run_in_a_log_keeps_its_own_version_and_back_end():
    one, two, newest = ("clpeak 1", "opencl"), ("clpeak 2", "cuda"), ("clpeak after 2.1.2", "cuda")
    text = clpeak_log() + NEWEST + clpeak_log() + EARLY_CUDA + clpeak_log()
    assert columns(text, "method", "backend") == [one] * 2 + [newest] * 6 + [one] * 2 + [two] * 2 + [one] * 2


def test_clpeaks_json_of_format_3_has_its_date_and_plain_units():
    def test(name, unit, *metrics, **others):
        return {"id": name, "unit": unit, "metrics": list(metrics)} | others

    gemm = {"id": "int8", "unit": "OPS", "value": 4e13}, {"id": "fp64", "status": "unsupported", "reason": "none"}
    gpu = [test("cublas_gemm", "FLOPS", *gemm), test("accuracy", "ppm", {"id": "fp16", "value": 3})]
    cpu = [test("integer_compute", "OPS", {"id": "int MT", "value": 2e9}, variant=name) for name in ("SSE2", "AVX2")]
    devices = [{"backend": "CUDA", "name": "Toy", "tests": gpu}, {"backend": "CPU", "name": "Toy", "tests": cpu}]
    about = {"format_version": 3, "clpeak_version": "3.0.1", "generated_at": "2024-06-02T04:00:00Z"}
    text = json.dumps(about | {"devices": devices}, indent=1)
    assert columns(text, "benchmark", "value", "unit", "higher_is_better") == [
        ("gemm.kernel", 40000, "GOP/s", True),
        ("gemm.kernel", None, "GFLOP/s", True),
        ("clpeak.accuracy", 3, "ppm", False),
        *[("compute.int32", 2, "GOP/s", True)] * 2,
    ]
    assert outcomes(text, variant="AVX2") == [2]
    assert set(columns(text, "measured_at", "date_is_guess", "method")) == {
        ("2024-06-02T04:00:00+00:00", False, "clpeak 3.0.1")
    }


@pytest.mark.parametrize(
    ("old", "new", "expected"),
    [
        ("", "", "implausible"),
        ("200000.00", "9.00", 38),
        ("2639.3", "2639.3 (sse2,avx)", 38),
        ("AMD Accelerated Parallel Processing", "Toy CL", 38),
    ],
)
def test_amds_copies_within_the_host_are_not_the_links(old, new, expected):
    assert outcomes(AMD_CLPEAK.replace(old, new), "transfer.h2d") == [expected]


def test_rocm_needs_no_map_to_show_it():
    text = AMD_CLPEAK.replace("2639.3", "3406.0 (HSA1.1,LC)").partition("      enqueueMap")[0]
    assert outcomes(text, "transfer.h2d") == ["implausible"]


def test_old_bandwidth_tests_keep_their_memory_apart_and_have_their_own_megabytes():
    assert [outcomes(EARLY_BANDWIDTH, memory=memory) for memory in ("pageable", "pinned")] == [[1.048576], [2.097152]]
    assert outcomes(bandwidth_log("1000.0").replace("GB/s", "MB/s")) == [1.024]


@pytest.mark.parametrize("option", ["-b {}", "-t 0 --bufferSize={} | tee log"])
def test_nvbandwidths_command_gives_its_buffer(option):
    sizes = {512: "25.00", 4096: "16.00"}
    text = "".join(f"$ ./nvbandwidth {option.format(size)}\n{nvbandwidth_log(rate)}" for size, rate in sizes.items())
    found = [(int(row["params"]["size"]) >> 20, row["value"]) for row in rows_of(text + nvbandwidth_log("24.00"))]
    assert found == [(512, 25), (4096, 16), (256, 24)]


@pytest.mark.parametrize(("version", "share"), [("v0.9", 1), ("v0.10.0", 1), ("v0.11.0", 0.5), ("v1.0.0", 0.5)])
def test_nvbandwidths_copies_within_a_device_count_their_bytes_once(version, share):
    assert columns(nvbandwidth_copies(version), "benchmark", "value") == [
        ("transfer.d2d", 900 * share),
        ("nvbandwidth.device_local_copy_sm", 800 * share),
    ]
    case = {"name": "device_local_copy", "bandwidth_matrix": [["900"]]}
    assert outcomes(json.dumps({"nvbandwidth": {"version": version, "testcases": [case]}})) == [900 * share]


def test_a_copy_that_may_count_twice_keeps_nvbandwidths_name():
    excerpt = nvbandwidth_copies().partition("elm1\n")[2]
    assert columns(excerpt, "benchmark", "value")[0] == ("nvbandwidth.device_local_copy", 900)
    assert columns(excerpt.replace("CE local", "local"), "benchmark", "value")[0] == ("transfer.d2d", 900)


def test_a_failed_case_of_nvbandwidth_is_not_waived_with_the_next():
    text = f"{nvbandwidth_log()}Running device_to_host_memcpy_ce.\nError: no memory\nWaived one_to_all_read_ce: alone\n"
    assert outcomes(text) == [25, "failed"]


def test_nvbandwidth_over_several_hosts():
    devices = [f"Process {index} (elm{index + 1}): device 0: Toy GPU (00000008:01:00)" for index in range(2)]
    name, matrix = "multinode_device_to_device_memcpy_read_ce", [["N/A", "700.00"], ["710.00", "N/A"]]
    lines = [
        "nvbandwidth Version: v0.7",
        *devices,
        f"Running {name}.\nmemcpy CE GPU(row) -> GPU(column) bandwidth (GB/s)\n 0 1",
        *(f"{index} {' '.join(row)}" for index, row in enumerate(matrix)),
        f"SUM {name} 1410.00",
        "Running multinode_bisect_write_ce.\nBisect benchmarking, simultaneous write CE BW",
        "   0\n0->1 690.00\n1->0 691.00\nSUM multinode_bisect_write_ce 1381.00\n",
    ]
    document = {"nvbandwidth": {"GPU Device list": devices, "testcases": [{"name": name, "bandwidth_matrix": matrix}]}}
    expected = [("elm1", {"peer": "1"}, 700), ("elm2", {"peer": "0"}, 710)]
    assert columns(json.dumps(document), "machine", "params", "value") == expected
    bisected = [("elm1", {"peer": "1"}, 690), ("elm2", {"peer": "0"}, 691)]
    assert columns("\n".join(lines), "machine", "params", "value") == expected + bisected


def test_nvbandwidth_without_its_devices():
    case = {"name": "host_to_device_memcpy_ce", "bandwidth_matrix": [["25.5", "12"]]}
    assert columns(json.dumps({"nvbandwidth": {"testcases": [case]}}), "device_id", "value") == [
        ("desk/unnamed device/0", 25.5),
        ("desk/unnamed device/1", 12),
    ]
    assert outcomes(nvbandwidth_log().replace("elm1\nDevice 0: Toy GPU (00000000:01:00)\n", "")) == [25]


def test_notes_may_quote_a_matrix_of_nvbandwidth():
    log = nvbandwidth_log()
    assert outcomes(f"{log}\nFor instance:\n{log[log.index('Running') : log.index('SUM')]}") == [25]
