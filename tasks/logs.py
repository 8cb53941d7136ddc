"""Keeps the tracebacks in a run's log for faults of the program. Prefect gives up to three to every other failure."""

import logging

from peakflow.errors import PeakflowError


def drop_expected_tracebacks() -> None:
    for name in ("prefect.flow_runs", "prefect.task_runs"):
        logging.getLogger(name).addFilter(_is_news)


def _is_news(record: logging.LogRecord) -> bool:
    """The line with the run's final state has the message of each that is dropped."""
    # Not at the top, since this module is loaded before the command line has set Prefect up.
    from prefect.exceptions import CancelledRun, FailedRun, TerminationSignal

    error = record.exc_info[1] if record.exc_info else None
    if isinstance(error, PeakflowError) and record.funcName == "run_context":  # a flow's final line is only INFO
        record.msg, record.args, record.exc_info = "%s", (error,), None
        return True
    return not isinstance(error, PeakflowError | CancelledRun | FailedRun | TerminationSignal)
