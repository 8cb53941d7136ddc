"""Each point loads one part, which a user's benchmark or table may name."""

import pytest

from peakflow.benchmarks import catalogue
from peakflow.importers.importing import import_paths
from peakflow.lake.connection import open_snapshot
from peakflow.lake.schema import DISCOVERY_BENCHMARK, PARTS
from tests.support.import_samples import H100
from tests.support.lake_rows import new_lake, publish, query, row

LARGE, SMALL = "size=268435456", "size=4096"
POINTS = {
    "cores": [
        "compute.fp64", "memory.local", f"memory.read {SMALL}", "gemm.kernel", "gemm.kernel precision=fp64",
        "clpeak.bfloat16_compute", "clpeak.local_memory_bandwidth", "clpeak.memory_latency metric=L2",
        "clpeak.rocblas-fp metric=fp32", "clpeak.integer_compute_neon",
    ],
    "tensor": [
        "matrix.fp16", "gemm.kernel precision=fp64 library=cublas", "gemm.kernel precision=bf16",
        "clpeak.wmma_int4", "clpeak.mfma_fp8", "clpeak.joint-matrix-fp", "clpeak.cublas-int metric=int4",
    ],
    "memory": [
        f"memory.read {LARGE}", "memory.triad", f"transfer.d2d {LARGE}", "transfer.d2d size=32000000",
        "nvbandwidth.device_local_copy_sm", "bandwidthtest.d2d_sum", "clpeak.global_memory_bandwidth metric=triad",
        "clpeak.memory_latency metric=DRAM", f"babelstream.triad {LARGE}",
    ],
    "link": [
        f"transfer.h2d memory=pinned {LARGE}", f"transfer.d2h {LARGE}", f"transfer.peer {LARGE}",
        f"bandwidthtest.h2d_sum memory=pinned {LARGE}", "nvbandwidth.device_to_device_memcpy_read_ce peer=1",
        "nvbandwidth.one_to_all_write_sm",
    ],
    "fabric": [f"nccl.all_reduce {LARGE}"],
    "host": [
        f"transfer.h2d memory=pinned {SMALL}", "transfer.h2d memory=pinned", f"transfer.d2h memory=pageable {LARGE}",
        f"transfer.h2d memory=pinned access=mapped {LARGE}", f"transfer.d2d {SMALL}", f"transfer.peer {SMALL}",
        "launch.dispatch", "gemm.roundtrip", "clpeak.transfer_bandwidth metric=enqueueunmap",
        "nvbandwidth.all_to_host_memcpy_ce", "nvbandwidth.device_to_device_latency_sm peer=1",
        f"nccl.all_reduce {SMALL}", f"babelstream.dot {SMALL}", f"babelstream.copy memory=managed {LARGE}",
    ],
    "lab.blur": ["lab.blur"],
}  # fmt: skip


@pytest.fixture
def lake(tmp_path):
    return new_lake(tmp_path / "lake")


def parts_of(lake, points):
    def part_of(point):
        name, *axes = point.split()
        params = dict(axis.split("=") for axis in axes)
        call = "select part_of(?, map(?::varchar[], ?::varchar[]))"
        return connection.execute(call, [name, [*params], [*params.values()]]).fetchone()[0]

    with open_snapshot(lake, ["part_of"]) as connection:
        return {point: part_of(point) for point in points}


def test_the_part_follows_from_the_benchmark_and_its_axes(lake):
    expected = {point: part for part, points in POINTS.items() for point in points}
    assert parts_of(lake, expected) == expected


def test_every_built_in_and_imported_benchmark_has_a_part(lake):
    assert import_paths([H100], lake).errors == []
    imported = {part for (part,) in query(lake, "select part_of(benchmark, params, part) from results")}
    assert imported == set(parts_of(lake, catalogue()).values()) == set(PARTS) - {"fabric"}


def test_a_dead_cards_rows_keep_their_part_and_serial(lake):
    publish(lake, row(benchmark="lab.blur", part="memory", serial="165", days_ago=1))
    publish(lake, row("failed", benchmark=DISCOVERY_BENCHMARK, device_id="by-slot"))
    columns = "status, part_of(benchmark, params, part), serial"
    assert query(lake, f"select {columns} from watched where benchmark = 'lab.blur'") == [("failed", "memory", "165")]
