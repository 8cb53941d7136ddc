"""Prefect flows. They only order tasks."""

import logging
from collections.abc import Callable
from functools import wraps
from typing import Any, ParamSpec, TypeVar, cast

from peakflow.cluster.settings import analytics_off
from peakflow.errors import PeakflowError

# In a terminal, Prefect reports its first import, the first flow that is defined, and the first that has run.
with analytics_off():
    from prefect import Flow
    from prefect.exceptions import CancelledRun, FailedRun, TerminationSignal

P = ParamSpec("P")
R = TypeVar("R")


class _Flow(Flow[..., Any]):
    __call__ = analytics_off()(Flow.__call__)  # also for the temporary server that Prefect may start


def flow(function: Callable[P, R]) -> Flow[P, R]:
    """Prefect's decorator, with no analytics, no stored results, and tracebacks only for the program's own errors."""

    @wraps(function)
    def run(*arguments: P.args, **keywords: P.kwargs) -> R:
        for name in ("prefect.flow_runs", "prefect.task_runs"):
            logging.getLogger(name).addFilter(_drop_expected_traceback)
        return function(*arguments, **keywords)

    with analytics_off():
        return cast(Flow[P, R], _Flow(run, persist_result=False))


def _drop_expected_traceback(record: logging.LogRecord) -> bool:
    """Prefect logs up to three for each failure. The line with the run's final state has the message anyway."""
    error = record.exc_info[1] if record.exc_info else None
    if isinstance(error, PeakflowError) and record.name == "prefect.flow_runs":  # a flow's final line is only INFO
        record.msg, record.args, record.exc_info = "%s", (error,), None
        return True
    return not isinstance(error, PeakflowError | CancelledRun | FailedRun | TerminationSignal)
