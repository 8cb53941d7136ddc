"""Makes the lake of an imaginary fleet that runs the `nightly` sweep. The same seed and end give the same rows.

python perf/synthetic.py LAKE --nodes 50 --nights 365 --points 300
"""

import argparse
import zlib
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from datetime import UTC, date, datetime, time, timedelta
from fnmatch import fnmatchcase
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq
from real_spreads import Variation

from peakflow.backends.info import DeviceInfo
from peakflow.lake import packs, views
from peakflow.lake.engine import open_duckdb
from peakflow.lake.location import Lake
from peakflow.lake.parts import parts_of
from peakflow.lake.publish import with_series
from peakflow.lake.schema import FORMAT_KEY, FORMAT_VERSION, Row
from peakflow.sweeps.reader import load_sweep
from peakflow.units import MIB

GPU = DeviceInfo(
    backend="cuda", platform="CUDA", driver="580.65.06", name="NVIDIA H100 80GB HBM3", kind="gpu", locator=(0,),
    compute_units=132, memory_bytes=81_000 * MIB, max_allocation_bytes=20_000 * MIB, cache_bytes=50 * MIB,
    local_memory_bytes=49_152, max_group_size=1024, simd_bytes=0, shares_host_memory=False, features=frozenset(),
)  # fmt: skip
_PLATFORMS = {"cuda": "CUDA", "opencl": "NVIDIA CUDA"}
_HEALTHY_SHARE = {"cores": 0.985, "tensor": 0.88, "memory": 0.92, "link": 0.82, "host": 0.3}  # of the limit
_TYPICAL = {"compute": 60_000.0, "matrix": 900_000.0, "gemm": 40_000.0, "memory": 3000.0}


@dataclass(frozen=True)
class Step:
    """From `night` on, and before `until`, the rows that match the globs change."""

    night: int
    change_pct: float = 0.0  # Negative is worse, for rates and times alike.
    machine: str = "*"
    device_id: str = "*"
    benchmark: str = "*"
    part: str = "*"
    until: int | None = None
    sets: Mapping[str, Any] = field(default_factory=dict)  # Such as a new `driver`, `clock_mhz` or `status`.


@dataclass(frozen=True)
class Fleet:
    nodes: int = 50
    nights: int = 365
    gpus: int = 1  # in a node
    points: int | None = None  # of a GPU in a run, over both back ends; by default the whole sweep
    share_of_nights: float = 1.0  # on which a node runs, chosen at random
    seed: int = 0
    last_night: date = field(default_factory=lambda: datetime.now(UTC).date() - timedelta(days=1))
    steps: Sequence[Step] = ()

    def machine(self, node: int) -> str:
        return f"gpu{node:02}"

    def device_id(self, node: int, gpu: int) -> str:
        return f"GPU-{node:04}{gpu:04}-0000-4000-8000-{self.seed:012x}"

    def start(self, night: int) -> datetime:
        return datetime.combine(self.last_night - timedelta(days=self.nights - 1 - night), time(2), UTC)


def write_lake(fleet: Fleet, folder: Path, packed: bool = True) -> Lake:
    lake = Lake.named(folder)
    lake.create()
    for node in range(fleet.nodes):
        for run in runs_of(fleet, node):
            write_run(lake, run)
    if packed:
        packs.refresh(lake)
    return lake


def write_run(lake: Lake, run: pa.Table) -> None:
    path = Path(lake.runs, f"{run['measured_at'][0].as_py():%Y-%m}", f"{run['run_id'][0]}.parquet")
    path.parent.mkdir(exist_ok=True)
    # Several times quicker than publishing, for the same columns and types.
    with pq.ParquetWriter(path, run.schema, compression="zstd", store_schema=False) as writer:
        writer.write_table(run)
        writer.add_key_value_metadata({FORMAT_KEY: str(FORMAT_VERSION)})


def runs_of(fleet: Fleet, node: int) -> Iterator[pa.Table]:
    """The node's run of each night, with all columns of the lake."""
    random = np.random.default_rng([fleet.seed, node])
    plan = _plan_of(fleet, node)
    size = len(plan)
    variation = Variation(plan, random)
    direction = np.where(plan["higher_is_better"].to_numpy(), 1, -1)
    # As on real GPUs, the device's timer settles at once and the host's needs more samples.
    counts = np.where(plan["timer"].to_numpy() == "device", 5, 15)
    offsets = np.concatenate([[0], counts.cumsum()])
    reach = [(step, _matches(plan, step)) for step in fleet.steps]
    for night in range(fleet.nights):
        if random.random() >= fleet.share_of_nights:
            continue
        start = fleet.start(night)
        steps = [(step, rows) for step, rows in reach if step.night <= night < (step.until or fleet.nights)]
        value = plan["value"].to_numpy() * np.exp(direction * variation.run())
        for step, rows in steps:
            value = value * np.where(rows, 1 + direction * step.change_pct / 100, 1)
        samples = np.repeat(value, counts) * random.normal(1, 0.001, offsets[-1])
        run = with_columns(
            plan,
            run_id=pa.repeat(f"{start:%Y%m%dT%H%M%SZ}-{random.integers(2**32):08x}", size),
            measured_at=int(start.timestamp() * 1e6) + np.arange(size) * 500_000,
            value=value,
            samples=pa.ListArray.from_arrays(offsets, samples),
            noise_pct=random.uniform(0.05, 0.15, size),
            temperature_c=random.integers(40, 60, size),
            power_w=random.normal(350, 20, size).round(3),
        )
        for step, rows in steps:
            for name, new in step.sets.items():
                run = with_columns(run, **{name: pc.if_else(rows, pa.scalar(new, run[name].type), run[name])})
        yield with_columns(run, value=pc.if_else(pc.equal(run["status"], "ok"), run["value"], None))


def _plan_of(fleet: Fleet, node: int) -> pa.Table:
    points = _sweep()
    if fleet.points:
        points = [points[index] for index in np.linspace(0, len(points) - 1, fleet.points).astype(int)]
    rows = [
        point | {"machine": fleet.machine(node), "device_id": fleet.device_id(node, gpu)}
        | {"pci_address": f"0000:{gpu + 1:02x}:00.0", "serial": f"165{node:06}{gpu:04}"}
        for gpu in range(fleet.gpus)
        for point in points
    ]  # fmt: skip
    with open_duckdb() as connection:
        connection.execute(views.foundation())
        schema = connection.sql("from lake.no_rows").to_arrow_table().schema
        connection.register("plan", pa.Table.from_pylist(rows, schema))
        return connection.sql(with_series("plan")).to_arrow_table().combine_chunks()


@cache
def _sweep() -> list[Row]:
    rows, points = [], [point for point in load_sweep("nightly").points(GPU) if "cards" not in point.params]
    parts = parts_of([{"benchmark": point.benchmark.name, "params": point.spelled()} for point in points])
    for backend, platform in _PLATFORMS.items():
        for point, part in zip(points, parts, strict=True):
            benchmark, params = point.benchmark, point.spelled()
            is_rate = benchmark.unit.endswith("/s")
            limit = _TYPICAL.get(benchmark.name.partition(".")[0], 55.0)
            share = _HEALTHY_SHARE[part]
            share *= 1 - 0.03 * zlib.crc32(repr((benchmark.name, params)).encode()) / 2**32
            rows.append({
                "device": GPU.name, "backend": backend, "platform": platform, "driver": GPU.driver,
                "benchmark": benchmark.name, "params": params, "value": limit * share, "unit": benchmark.unit,
                "higher_is_better": is_rate, "status": "ok", "timer": benchmark.timer(point.params),
                "hardware_limit": limit if is_rate else None, "sweep": "nightly", "source": "peakflow",
                "method": "1.synthetic", "clock_mhz": 1980.0, "memory_clock_mhz": 2619.0, "throttle_reasons": [],
                "pcie_generation": 5, "pcie_width": 16, "other_processes": 0, "device_kind": GPU.kind,
                "compute_units": GPU.compute_units, "memory_bytes": GPU.memory_bytes, "power_limit_w": 700.0,
                "ecc": True, "mig": False, "host_cpu": "Intel(R) Xeon(R) Platinum 8480+", "host_kernel": "6.8.0",
                "part": part,
            })  # fmt: skip
    return rows


def _matches(plan: pa.Table, step: Step) -> Any:
    rows = plan.select(["machine", "device_id", "benchmark", "part"]).to_pylist()
    return np.array([all(fnmatchcase(text, getattr(step, name)) for name, text in row.items()) for row in rows])


def with_columns(table: pa.Table, **columns: Any) -> pa.Table:
    for name, values in columns.items():
        column = table.schema.field(name)
        table = table.set_column(table.schema.get_field_index(name), column, pc.cast(values, column.type))
    return table


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("lake", type=Path)
    parser.add_argument("--share-of-nights", type=float, default=Fleet.share_of_nights)
    for name in ("nodes", "nights", "gpus", "points", "seed"):
        parser.add_argument(f"--{name}", type=int, default=getattr(Fleet, name))
    settings = vars(parser.parse_args())
    folder = settings.pop("lake")
    if folder.exists():
        parser.error(f"{folder} exists, and made-up rows must not join a real lake")
    write_lake(Fleet(**settings), folder)


if __name__ == "__main__":
    main()
