"""Runs peakflow's GEMM beside cuBLAS, CLBlast and NumPy, and its round trips beside their floor."""

import argparse
import json
import tempfile
import time
from pathlib import Path
from statistics import median

import numpy as np
from running import Row, peakflow, table, values

from peakflow.devices.discovery import discover

TRIPS = """
select backend, params['library'] as library, params['m']::int as size, params['memory'] as memory,
    2e-6 * size::double ** 3 / value as ms,
    greatest(phases_us['upload'], phases_us['multiply'], phases_us['download']) / 1000 as floor_ms
from results
where run_id = (select max(run_id) from results) and benchmark = 'gemm.roundtrip' and status = 'ok'
order by backend, library, size, ms desc
"""


def sweep(shapes: list[dict[str, object]], trip_sizes: list[int]) -> str:
    kernels = {"name": "gemm.kernel", "library": ["builtin", "cublas", "clblast"]}
    trips = {"name": "gemm.roundtrip", "memory": ["rect", "pinned", "pipelined"], "pad": 64, "beta": 1}
    tables = [trips | {"size": trip_sizes, "library": ["builtin", "cublas"]}, *(kernels | shape for shape in shapes)]
    return "".join(
        "[[benchmark]]\n" + "".join(f"{key} = {json.dumps(value)}\n" for key, value in axes.items()) for axes in tables
    )


def numpy_rate(size: int, precision: str, trans_a: str, trans_b: str) -> float:
    a, b, c = np.random.default_rng().uniform(-1, 1, (3, size, size)).astype(precision.replace("fp", "float"))
    times = []
    for _ in range(15):
        start = time.perf_counter()
        np.matmul(a.T if trans_a == "t" else a, b.T if trans_b == "t" else b, out=c)
        times.append(time.perf_counter() - start)
    return 2 * size**3 / median(times) / 1e9


def kernel_line(rows: list[Row], backend: str, shape: dict, is_cpu: bool) -> list[object]:
    axes = {"m" if name == "size" else name: value for name, value in shape.items()}
    peer = "cublas" if backend == "cuda" else "clblast"
    own, theirs = (
        max(values(rows, "gemm.kernel", backend, library=library, **axes), default=float("nan"))
        for library in ("builtin", peer)
    )
    return [backend, *shape.values(), own, theirs, own / theirs, *([own / numpy_rate(**shape)] if is_cpu else [])]


def main(folder: Path) -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--device", default="0", help="as for `peakflow run`")
    parser.add_argument("--lake", default=folder / "lake", help="to keep peakflow's results")
    options = parser.parse_args()
    devices = discover().select([options.device]).devices
    is_cpu = devices[0].is_cpu
    size, *others = (1024, 1025, 1531, 2048) if is_cpu else (4096, 4099, 6007, 8192)
    cases = [
        *((each, "fp32", "n", "n") for each in (size, *others)),
        (size, "fp32", "t", "n"),
        (size, "fp32", "n", "t"),
        *((each, "fp64", "n", "n") for each in (size, *others[:2])),
    ]
    shapes = [dict(zip(("size", "precision", "trans_a", "trans_b"), case, strict=True)) for case in cases]
    (folder / "gemm.toml").write_text(sweep(shapes, [size, *others[1:]]))
    _, rows = peakflow("run", folder / "gemm.toml", "--device", options.device, "--lake", options.lake)
    _, trips = peakflow("sql", TRIPS, "--lake", options.lake)
    table(
        f"gemm.kernel on the {devices[0].name}, GFLOP/s; the peer is cuBLAS on CUDA and CLBlast on OpenCL",
        ["back end", *shapes[0], "builtin", "peer", "ratio", *(["ratio to NumPy"] if is_cpu else [])],
        (kernel_line(rows, device.backend, shape, is_cpu) for device in devices for shape in shapes),
    )
    table(
        "gemm.roundtrip, fp32, pad 64, beta 1",
        [*trips[0], "times the floor"],
        ([*trip.values(), trip["ms"] / trip["floor_ms"]] for trip in trips),
    )


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as temporary:
        main(Path(temporary))
