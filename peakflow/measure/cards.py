"""Measures the cards of a node, each in a thread of its own."""

import os
from collections.abc import Callable, Sequence
from concurrent.futures import Future, ThreadPoolExecutor, wait
from contextlib import ExitStack, suppress
from contextvars import copy_context
from functools import cache, partial

from peakflow.lake.schema import Row
from peakflow.measure.child import Job
from peakflow.measure.compiling import compile_ahead
from peakflow.measure.lock import Tell
from peakflow.measure.plan import Batch, in_order
from peakflow.measure.supervisor import Patience, Supervisor, start_child
from peakflow.measure.turns import Mode, Seat, Stopped, Turns

Record = Callable[[int, Job, Row], None]  # gets the index of a row, its job and its outcome
# The cores that Prefect's client, its server and the discovery of devices take while they start.
_CORES_TO_START = 4


def measure_card(batches: Sequence[Batch], seat: Seat, patience: Patience, tell: Tell, record: Record) -> None:
    supervisor = Supervisor(seat, patience, tell, once_free=cache(partial(compile_ahead, batches)))
    with ExitStack() as stack:
        stack.callback(seat.leave)
        # All start now, since a start later on would disturb another card's turn, and would be waited for.
        children = [stack.enter_context(start_child(batch.device)) for batch in batches]
        for batch, child in zip(batches, children, strict=True):
            outcomes = supervisor.measure(batch.device, list(batch.jobs.values()), child)
            for (index, job), outcome in zip(batch.jobs.items(), outcomes, strict=True):
                record(index, job, outcome)


class Cards:
    """Work begins at once, but only what a busy host cannot disturb. The rest begins with `finish`."""

    def __init__(self, cards: Sequence[Sequence[Batch]], patience: Patience, tell: Tell, record: Record) -> None:
        cpus = len(os.sched_getaffinity(0))
        # A child spins while it waits for its card, so it needs a core. A soak's samples are long enough to share one.
        is_soak = any(job.duration for batches in cards for batch in batches for job in batch.jobs.values())
        allowed = Mode.SHARED if cpus >= len(cards) + _CORES_TO_START else Mode.UNTIMED
        self._turns = Turns(len(cards), allowed, None if is_soak else cpus)

        def work(batches: Sequence[Batch], seat: Seat) -> None:
            try:
                with suppress(Stopped):
                    measure_card(in_order(batches), seat, patience, tell, record)
            except BaseException:  # A point's failure is a row, so this is one that all share, such as a full disk.
                self._turns.stop()
                raise

        pool = ThreadPoolExecutor(len(cards) or 1)
        self._work: list[Future[None]] = [
            pool.submit(copy_context().run, partial(work, *pair)) for pair in zip(cards, self._turns.seats, strict=True)
        ]
        pool.shutdown(wait=False)

    def finish(self) -> None:
        self._turns.allow(Mode.ALONE)
        for future in self._work:
            future.result()

    def stop(self) -> None:
        self._turns.stop()
        wait(self._work)
