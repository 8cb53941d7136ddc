"""Puts each card's points in an order in which the cards of a node can share the time."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import groupby

from peakflow.backends.info import DeviceInfo
from peakflow.display.naming import grouped
from peakflow.measure import rotation
from peakflow.measure.child import Job
from peakflow.measure.turns import Mode, Step

_ON_THE_DEVICE = ("cores", "tensor", "memory")
# Fewer points than this between two turns on the host stay in the turn, since a card that has waited must warm up.
_LEAST_SHARED = 4
_LAST = 2**31


@dataclass(frozen=True)
class Batch:
    """The points that one child process measures, by their place among the run's rows."""

    device: DeviceInfo
    jobs: dict[int, Job]


def batches_of(device: DeviceInfo, jobs: dict[int, Job], turn: int, one_at_a_time: bool) -> list[Batch]:
    """`turn` is the place of the device's back end among those of the run."""
    own = {index: job for index, job in jobs.items() if not job.opens_other_cards}
    modes = _modes(device, list(own.values()), one_at_a_time)
    number, steps = 0, []
    for mode, before in zip(modes, [None, *modes], strict=False):
        number += mode is not before or mode is Mode.TOGETHER
        steps.append(Step((turn, number), mode))
    stepped = {index: replace(job, step=step) for (index, job), step in zip(own.items(), steps, strict=True)}
    if not device.is_cpu:  # whose copies take longer to settle
        stepped = _with_groups(stepped)
    # These come when every card has been closed, so that a process on one is someone else's.
    last = {index: replace(job, step=Step((_LAST, 0), Mode.ALONE)) for index, job in jobs.items() if index not in own}
    return [Batch(device, some) for some in (stepped, last) if some]


def in_order(batches: Sequence[Batch]) -> list[Batch]:
    return sorted(batches, key=lambda batch: next(iter(batch.jobs.values())).step.position)


def _with_groups(jobs: dict[int, Job]) -> dict[int, Job]:
    """The small points of the host go into groups, each of which is measured in the place of its last point."""
    small = [
        index
        for index, job in jobs.items()
        if job.part == "host" and not (job.duration or job.is_together)
        if job.size and job.size <= rotation.MOST_SIZE
    ]
    places = {
        index: group[-1]
        for alike in grouped(small, lambda index: (jobs[index].step, jobs[index].timer)).values()
        for group in rotation.split(alike)
        for index in group
        if len(group) > 1
    }
    in_new_order = sorted(jobs, key=lambda index: places.get(index, index))
    return {index: replace(jobs[index], group=places.get(index)) for index in in_new_order}


def _modes(device: DeviceInfo, jobs: list[Job], one_at_a_time: bool) -> list[Mode]:
    def mode_of(job: Job) -> Mode:
        if job.is_together:
            return Mode.TOGETHER
        stays_on_device = job.part in _ON_THE_DEVICE and job.timer == "device" and not device.shares_host_memory
        return Mode.SHARED if stays_on_device and not one_at_a_time else Mode.ALONE

    modes: list[Mode] = []
    for mode, group in groupby(jobs, mode_of):
        alike = list(group)
        is_between = modes[-1:] == [Mode.ALONE] and len(modes) + len(alike) < len(jobs)
        is_brief = len(alike) < _LEAST_SHARED and not any(job.duration for job in alike)
        modes += [Mode.ALONE if mode is Mode.SHARED and is_between and is_brief else mode] * len(alike)
    return modes
