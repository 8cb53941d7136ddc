"""The round trip in which upload, product and download overlap.

It starts on slices along k, since each brings its full share of the work as soon as it is up. The rest of k
is multiplied by panels of C's columns, and each panel comes down while the next is multiplied.
"""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import cached_property, partial
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from peakflow.backends.device import Array, Buffer, Device, Launch, Rect
from peakflow.backends.source import Defines
from peakflow.benchmarks.framework.search import fastest
from peakflow.benchmarks.gemm.library import Library
from peakflow.benchmarks.gemm.problem import Gemm
from peakflow.benchmarks.gemm.roundtrip import PinnedTrip, rect

UPLOADS, DOWNLOADS = 0, 3
PRODUCTS = (1, 2)  # panels take turns, so that one's last groups overlap with the next one's first
EDGE = 128  # pieces start at multiples of it, which keeps libraries on their aligned kernels
A, B, C = range(3)


class Cut(NamedTuple):
    """Where k and n are cut, in 32nds."""

    depth: tuple[int, ...]
    columns: tuple[int, ...]


CUTS = (
    Cut((), ()),
    # Where the link is the bottleneck: long runs of memory, and little left to do after the last upload.
    Cut((), (16,)),
    Cut((), (8, 16, 24, 28)),
    Cut((8,), (6, 12, 18, 24, 28, 30)),
    Cut((6, 14, 22), (4, 8, 12, 16, 20, 24, 28, 30)),
    # Where the product is: a thin first slice, so that it starts soon.
    Cut((1, 3, 6, 10, 16), (4, 8, 12, 16, 20, 24, 28, 30)),
)


def pieces(length: int, cuts: Sequence[int]) -> tuple[range, ...]:
    inner = {round(length * cut / 32 / EDGE) * EDGE for cut in cuts}
    edges = [0, *sorted(edge for edge in inner if 0 < edge <= length - EDGE // 2), length]
    return tuple(range(*ends) for ends in pairwise(edges))


class PipelinedTrip(PinnedTrip):
    """Its steps remain those of `pinned`: run apart, they tell the floor."""

    def __init__(self, device: Device, library: Library, gemm: Gemm, memory: Sequence[Array]) -> None:
        super().__init__(device, library, gemm, memory)
        self.library = library
        ways = list(dict.fromkeys((pieces(gemm.k, cut.depth), pieces(gemm.n, cut.columns)) for cut in CUTS))
        plans: dict[object, list[Launch]] = {}

        def plan_all() -> None:  # ahead of the search, which releases the buffers that are made inside it
            plans.update({way: list(self._plan(*way)) for way in ways})

        job = (library.version, gemm)
        slices, panels = fastest(device, job, ways, lambda way: partial(_enqueue, plans[way]), before=plan_all)
        self._commands, self._is_sliced = list(self._plan(slices, panels)), len(slices) > 1
        self.shape = f"{len(slices)} slices of k, the last in {len(panels)} panels"

    def run(self) -> None:
        _enqueue(self._commands)

    def kept_buffers(self) -> list[Buffer]:
        return [*self.buffers, self._sums] if self._is_sliced else self.buffers

    @cached_property
    def _sums(self) -> Buffer:
        """Where the first slices add up. C goes up last, and needs its own buffer to do so."""
        if not self.on_host.beta:
            return self.buffers[C]
        self.device.require_room(self.buffers[C].nbytes, *(buffer.nbytes for buffer in self.buffers))
        return self.device.allocate(self.buffers[C].nbytes)

    def _plan(self, slices: Sequence[range], panels: Sequence[range]) -> Iterator[Launch]:
        if len(slices) == len(panels) == 1:
            yield from self.steps().values()
            return
        order, (a, b, c), all_columns = self.device.order, self.buffers, range(self.on_host.n)
        *early, last = slices
        for depth in early:
            yield from (self._upload(index, depth, all_columns) for index in (A, B))
            yield partial(order, UPLOADS, PRODUCTS[0])
            part = replace(self.on_device.part(depth, all_columns), beta=1 if depth.start else 0)
            yield self.library.plan(part, PRODUCTS[0])(a, b, self._sums)
        if early:
            yield partial(order, *PRODUCTS)
        yield self._upload(A, last, all_columns)
        for number, columns in enumerate(panels):
            queue, part = PRODUCTS[number % len(PRODUCTS)], self.on_device.part(last, columns)
            yield from (self._upload(index, last, columns) for index in self.inputs()[B:])
            yield partial(order, UPLOADS, queue)
            if early and part.beta:
                yield self._add_sums(part, queue)
            yield self.library.plan(replace(part, beta=1) if early else part, queue)(a, b, c)
            yield partial(order, queue, DOWNLOADS)
            yield partial(self.device.download_rect, self.memory[C], c, self._rect(C, last, columns), DOWNLOADS)

    def _rect(self, index: int, depth: range, columns: range) -> Rect:
        return rect(self.on_host.part(depth, columns), self.on_device.part(depth, columns), index)

    def _upload(self, index: int, depth: range, columns: range) -> Launch:
        where = self._rect(index, depth, columns)
        return partial(self.device.upload_rect, self.buffers[index], self.memory[index], where, UPLOADS)

    def _add_sums(self, panel: Gemm, queue: int) -> Launch:
        info, real = self.device.info, panel.real
        defines: Defines = {"TYPE": panel.c_type, "COMPLEX": panel.is_complex, "GROUP_SIZE": info.group_size}
        place = np.uint64(panel.c.offset), np.uint64(panel.m * panel.n)
        arguments = self.buffers[C], self._sums, *place, real(panel.beta.real), real(panel.beta.imag)
        groups = 1 if info.is_cpu else 8 * info.compute_units
        kernel = self.device.kernel("gemm_add.cl", "add_sums", defines)
        return kernel.bind(groups, info.group_size, *arguments, queue=queue)


def _enqueue(commands: Sequence[Launch]) -> None:
    for command in commands:
        command()
