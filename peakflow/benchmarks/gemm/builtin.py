"""Our own GEMM: the tiles of gemm.cl, the search among them, and its launches."""

from typing import NamedTuple

import numpy as np

from peakflow.backends.device import Buffer, Device, Launch
from peakflow.backends.info import DeviceInfo
from peakflow.backends.source import kernel_text
from peakflow.benchmarks.framework.search import fastest
from peakflow.benchmarks.gemm.library import Multiply, scratch_matrices
from peakflow.benchmarks.gemm.problem import Gemm, Matrix
from peakflow.outcomes import Unsupported

SEARCH_DEPTH = 512  # enough of k to rank tiles, since m and n decide how they fill the device
CPU_SEARCH_SIZE = 384
CPU_BLOCK_M, CPU_BLOCK_N = 4, 16  # panels to a group


class Tile(NamedTuple):
    """A group is items_m by items_n items. Each sums `vectors_m` vectors of rows for each of `columns` columns."""

    items_m: int
    items_n: int
    vectors_m: int
    columns: int
    lanes: int
    depth: int

    @property
    def m(self) -> int:
        return self.items_m * self.vectors_m * self.lanes

    @property
    def n(self) -> int:
        return self.items_n * self.columns


def tiles(info: DeviceInfo, real_bytes: int) -> list[Tile]:
    if info.is_cpu:
        lanes = min(max(info.simd_bytes // real_bytes, 2), 16)
        # As many sums as leave room for the operands: AVX2 has 16 vector registers, AVX-512 and NEON 32.
        shapes = [(2, 6), (3, 4)] if info.simd_bytes == 32 else [(2, 12), (3, 8), (2, 6)]
        return [Tile(1, 1, vectors, columns, lanes, 4) for vectors, columns in shapes]
    lanes = 16 // real_bytes
    if real_bytes == 4:
        gpu_shapes = [(16, 16, 2, 16, 8), (8, 16, 3, 8, 16), (8, 16, 2, 8, 16), (8, 8, 2, 4, 16)]
    else:
        gpu_shapes = [(8, 8, 4, 8, 8), (8, 16, 4, 4, 16), (8, 8, 2, 4, 8)]
    found = [Tile(*shape[:4], lanes, shape[4]) for shape in gpu_shapes]
    return [
        tile
        for tile in found
        if tile.items_m * tile.items_n <= info.max_group_size
        and 2 * (tile.m + tile.n) * tile.depth * real_bytes <= info.local_memory_bytes
    ]


def defines(info: DeviceInfo, tile: Tile, gemm: Gemm) -> dict[str, int | str]:
    return {
        "TYPE": gemm.c_type,
        "COMPLEX": gemm.is_complex,
        "ITEMS_M": tile.items_m,
        "ITEMS_N": tile.items_n,
        "VECTORS_M": tile.vectors_m,
        "COLUMNS": tile.columns,
        "LANES": tile.lanes,
        "TILE_K": tile.depth,
        "ASYNC_COPY": info.compute_capability >= 80,
        "BLOCK_M": CPU_BLOCK_M,
        "BLOCK_N": CPU_BLOCK_N,
        "PACK_ITEMS": min(info.group_size, 128),
        "PACK_DEPTH": 128 if info.is_cpu else 16,
    }


def _round_up(number: int, step: int) -> int:
    return -(-number // step) * step


class Builtin:
    version: str | None = None

    def __init__(self, device: Device) -> None:
        self.device = device
        self.shape: str | None = None
        # For the packed operands. Kept from product to product, as any library keeps its workspace.
        self._needed: dict[tuple[int, str], int] = {}
        self._workspaces: dict[tuple[int, str], Buffer] = {}

    def plan(self, gemm: Gemm, queue: int) -> Multiply:
        tile = self._choose(gemm)
        self.shape = f"tiles of {tile.m}x{tile.n}x{tile.depth}, groups of {tile.items_m * tile.items_n}"
        return self.plan_with(tile, gemm, queue)

    def _choose(self, gemm: Gemm) -> Tile:
        info = self.device.info
        if not (candidates := tiles(info, gemm.real().itemsize)):
            raise Unsupported("the device's groups or local memory are too small for any tile")
        m, n, k = (CPU_SEARCH_SIZE,) * 3 if info.is_cpu else (gemm.m, gemm.n, min(gemm.k, SEARCH_DEPTH))
        dtype = gemm.c.dtype
        trial = Gemm(
            gemm.precision,
            "n",
            "n",
            1,
            0,
            Matrix(m, k, m, 0, dtype),
            Matrix(k, n, k, 0, dtype),
            Matrix(m, n, m, 0, dtype),
        )

        def prepare(tile: Tile) -> Launch:
            return Builtin(self.device).plan_with(tile, trial, 0)(*scratch_matrices(self.device, trial))

        def compile_all() -> None:
            self.device.compile("gemm.cl", "multiply", [defines(info, tile, trial) for tile in candidates])

        return fastest(self.device, (trial, kernel_text("gemm.cl")), candidates, prepare, before=compile_all)

    def plan_with(self, tile: Tile, gemm: Gemm, queue: int) -> Multiply:
        info, real = self.device.info, gemm.real
        definitions = defines(info, tile, gemm)
        parts = 2 if gemm.is_complex else 1
        m, n, k = parts * gemm.m, gemm.n, parts * gemm.k
        depth = _round_up(k, tile.depth)
        panels_m, panels_n = -(-m // tile.m), -(-n // tile.n)
        pack_slices, pack_items = -(-depth // int(definitions["PACK_DEPTH"])), int(definitions["PACK_ITEMS"])
        for side, width in (("a", panels_m * tile.m), ("b", panels_n * tile.n)):
            self._needed[queue, side] = max(self._needed.get((queue, side), 0), width * depth * real().itemsize)
        self.device.require_room(*self._needed.values(), *(matrix.nbytes for matrix in gemm.matrices))

        def packing(matrix: Matrix, trans: str, is_across: bool, count: int, scale: complex) -> list[np.generic]:
            strides = (1, matrix.ld) if is_across else (matrix.ld, 1)
            return [
                *map(np.uint64, (parts * matrix.offset, *strides)),
                *map(np.uint32, (count, k, depth)),
                *map(real, (scale.real, scale.imag, -1 if trans == "c" else 1)),
            ]

        a_layout = packing(gemm.a, gemm.trans_a, gemm.trans_a == "n", m, 1)
        b_layout = packing(gemm.b, gemm.trans_b, gemm.trans_b != "n", n, gemm.alpha)
        c_layout: list[np.generic] = [
            *map(np.uint64, (parts * gemm.c.offset, parts * gemm.c.ld)),
            *map(np.uint32, (m, n, depth)),
            *map(real, (gemm.beta.real, gemm.beta.imag)),
        ]
        groups = -(-panels_m // CPU_BLOCK_M) * -(-panels_n // CPU_BLOCK_N) if info.is_cpu else panels_m * panels_n
        pack_a, pack_b, multiply = (
            self.device.kernel("gemm.cl", name, definitions) for name in ("pack_a", "pack_b", "multiply")
        )

        def bind(a: Buffer, b: Buffer, c: Buffer) -> Launch:
            packed_a, packed_b = self._workspace(queue, "a"), self._workspace(queue, "b")
            launches = [
                pack_a.bind(panels_m * pack_slices, pack_items, packed_a, a, *a_layout, queue=queue),
                pack_b.bind(panels_n * pack_slices, pack_items, packed_b, b, *b_layout, queue=queue),
                multiply.bind(groups, tile.items_m * tile.items_n, c, packed_a, packed_b, *c_layout, queue=queue),
            ]
            return lambda: [launch() for launch in launches]

        return bind

    def _workspace(self, queue: int, side: str) -> Buffer:
        key = queue, side
        if key not in self._workspaces or self._workspaces[key].nbytes < self._needed[key]:
            self._workspaces[key] = self.device.allocate(self._needed[key])
        return self._workspaces[key]
