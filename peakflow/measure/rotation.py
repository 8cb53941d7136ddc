"""Samples small points of the host in rotation.

A host has spells of tens of milliseconds in which each call takes a third longer. A point by itself must be sampled
through several of them. A few samples that lie far apart are steadier, and other points can use the time between them.
"""

import math
import time
from collections.abc import Callable, Sequence
from itertools import count

from peakflow.measure.loop import Loop
from peakflow.units import MIB

# These use one queue, and look at their output only in the check.
BENCHMARKS = {"transfer.h2d", "transfer.d2h", "vector_add.kernel", "vector_add.readback", "vector_add.launches"}
MOST_SIZE = MIB  # A larger copy can take many repeats to come back into the caches, and reads a third low meanwhile.
MOST_POINTS = 48  # All hold their memory at once, and no other card may use the host meanwhile.
FEWEST_ROUNDS, LEAST_SECONDS = 9, 0.3


def split(points: list[int]) -> list[list[int]]:
    """Into groups that are as few and as even as can be."""
    groups = math.ceil(len(points) / MOST_POINTS)
    return [points[first::groups] for first in range(groups)]


def sample(loops: Sequence[Loop], before_each_round: Callable[[], None]) -> None:
    for loop in loops:
        loop.begin_sampling()
    going, end = list(loops), time.perf_counter() + LEAST_SECONDS
    for rounds in count(1):
        before_each_round()
        for loop in going:
            loop.sample_once_more()
        going = [loop for loop in going if not loop.has_enough()]
        if not going or (rounds >= FEWEST_ROUNDS and time.perf_counter() > end):
            break
    for loop in loops:
        if loop.is_above_limit():
            loop.sample()
