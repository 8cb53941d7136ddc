"""Runs points and test code on a real device, in one child that is kept for the session."""

import atexit
from contextlib import ExitStack
from dataclasses import replace
from functools import lru_cache

from peakflow.benchmarks import catalogue
from peakflow.measure import child
from peakflow.sweeps.points import Point
from peakflow.system.isolation import Child, ChildError

_children = ExitStack()
atexit.register(_children.close)


def close():
    _child.cache_clear()
    _children.close()


@lru_cache(1)
def _child(info):
    _children.close()  # on a GPU, the other back end's child would count as someone else's job
    process = _children.enter_context(Child({"OPENBLAS_NUM_THREADS": "1", **dict(info.environment)}))
    process.call(child.load, info, seconds=60)
    process.call(child.open_bench, info, seconds=60)
    return process


def _call(info, function, *arguments):
    try:
        return _child(info).call(function, *arguments, seconds=120)
    except ChildError:
        close()
        raise


def _in_scope(function, *arguments):
    device = child._bench.device
    device.begin_point("device")
    with device.scope():
        return function(device, *arguments)


def on_device(info, function, *arguments):
    """The result of `function(device, *arguments)`."""
    return _call(info, _in_scope, function, *arguments)


def point(info, name, **axes):
    return Point(catalogue()[name], axes).completed(info)


def measure(info, name, prepare=None, timer="auto", **axes):
    """The outcome of a point. `prepare` stands in for the benchmark's own."""
    job = child.Job.of(point(info, name, **axes), timer)
    return _call(info, child.measure, replace(job, prepare=prepare or job.prepare))
