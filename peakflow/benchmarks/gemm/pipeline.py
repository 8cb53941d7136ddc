"""The round trip in which upload, product and download overlap.

C is cut into blocks. A block is multiplied as soon as its rows of A and its columns of B are up, and
comes down while the next is multiplied.
"""

from collections.abc import Iterator, Sequence
from functools import partial
from typing import NamedTuple

from peakflow.backends.device import Array, Device, Launch
from peakflow.benchmarks.gemm.library import Library
from peakflow.benchmarks.gemm.problem import Gemm
from peakflow.benchmarks.gemm.roundtrip import PinnedTrip, rect
from peakflow.benchmarks.search import fastest

UPLOADS, DOWNLOADS = 0, 3
PRODUCTS = (1, 2)  # by turns, so that one product's last groups overlap with the next one's first
EDGE = 256  # blocks start at multiples of it, which keeps libraries on their aligned kernels


class Cut(NamedTuple):
    """Where rows and columns are cut, in 32nds."""

    rows: tuple[int, ...]
    columns: tuple[int, ...]


CUTS = (
    Cut((), ()),
    # Where the link is the bottleneck: long runs of memory, and little left to do after the last upload.
    Cut((), (8, 16, 24)),
    Cut((), (4, 8, 12, 16, 20, 24, 28, 30)),
    # Where the product is: start on a corner, since its work grows faster than its upload.
    Cut((4, 8, 12, 16), (4, 8, 12, 16, 20, 24, 28, 30)),
    Cut((4, 8, 12, 16, 20, 24, 28), (4, 8, 12, 16, 20, 24, 28, 30)),
)


def blocks(m: int, n: int, cut: Cut) -> list[tuple[range, range]]:
    """Strips that grow a corner of C until it is all of C, by rows or by columns, whichever lags."""
    row_ends, column_ends = _ends(m, cut.rows), _ends(n, cut.columns)
    rows, columns = row_ends.pop(0), column_ends.pop(0)
    found = [(range(rows), range(columns))]
    while row_ends or column_ends:
        if not column_ends or (row_ends and rows / m <= columns / n):
            found.append((range(rows, rows := row_ends.pop(0)), range(columns)))
        else:
            found.append((range(rows), range(columns, columns := column_ends.pop(0))))
    return found


def _ends(length: int, cuts: tuple[int, ...]) -> list[int]:
    inner = {round(length * cut / 32 / EDGE) * EDGE for cut in cuts}
    return [*sorted(end for end in inner if 0 < end <= length - EDGE // 2), length]


class PipelinedTrip(PinnedTrip):
    """Its steps remain those of `pinned`: run apart, they tell the floor."""

    def __init__(self, device: Device, library: Library, gemm: Gemm, memory: Sequence[Array]) -> None:
        super().__init__(device, library, gemm, memory)
        self.library = library
        distinct = dict.fromkeys(tuple(blocks(gemm.m, gemm.n, cut)) for cut in CUTS)
        plans = {cut: list(self._plan(cut)) for cut in distinct}
        cut = fastest(device, (library.version, gemm), list(plans), lambda cut: partial(_enqueue, plans[cut]))
        self._commands = plans[cut]
        self.shape = f"{len(cut)} blocks"

    def run(self) -> None:
        _enqueue(self._commands)

    def _plan(self, cut: Sequence[tuple[range, range]]) -> Iterator[Launch]:
        device = self.device
        if len(cut) == 1:
            yield from self.steps().values()
            return
        for number, (rows, columns) in enumerate(cut):
            on_host, on_device = self.on_host.part(rows, columns), self.on_device.part(rows, columns)
            queue = PRODUCTS[number % len(PRODUCTS)]
            is_new = (number == 0 or rows.start > 0, number == 0 or columns.start > 0, True)
            for index in self.inputs():
                if is_new[index]:
                    copy = rect(on_host, on_device, index)
                    yield partial(device.upload_rect, self.buffers[index], self.memory[index], copy, UPLOADS)
            yield partial(device.order, UPLOADS, queue)
            yield self.library.plan(on_device, queue)(*self.buffers)
            yield partial(device.order, queue, DOWNLOADS)
            yield partial(device.download_rect, self.memory[2], self.buffers[2], rect(on_host, on_device, 2), DOWNLOADS)


def _enqueue(commands: Sequence[Launch]) -> None:
    for command in commands:
        command()
