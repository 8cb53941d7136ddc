"""Every use of Prefect that its documentation does not promise. Each has a test that names the cause.

The imports are inside the functions, since each is slow and a process needs only one or two of them.
"""

import re
from typing import Any
from uuid import UUID

FLOW_RUN_ID_VARIABLE = "PREFECT__FLOW_RUN_ID"  # a worker sets it for the process of a run


class OwnWorkerType:
    """A base for a worker's subclass, which would otherwise replace its parent in Prefect's registry of workers."""

    @classmethod
    def __dispatch_key__(cls) -> str:
        return "peakflow"


def runs_in_slots(worker: Any) -> list[UUID]:
    """The flow runs that a worker has taken and not yet finished with."""
    holders = worker.limiter.statistics().borrowers if worker.is_setup else []
    return [holder for holder in holders if isinstance(holder, UUID)]


def cause_of_failure(state_message: str) -> str:
    return re.sub(r"^Flow run encountered an exception: (\w+Error: )?", "", state_message)


def send_logs_and_events(seconds: float) -> None:
    """Prefect does this only as Python exits, when an embedded server is gone."""
    from prefect.events.worker import EventsWorker
    from prefect.logging.handlers import APILogWorker

    APILogWorker.drain_all(timeout=seconds)
    EventsWorker.drain_all(timeout=seconds)


def server_app(ephemeral: bool) -> Any:
    """`prefect server start` cannot serve an inherited socket. An ephemeral server runs no scheduler."""
    from prefect.server.api.server import create_app

    return create_app(ephemeral=ephemeral, final=not ephemeral)


async def create_database() -> None:
    """Prefect's own migration at a server's start does not tell its caller that it has finished."""
    from prefect.server.database import provide_database_interface

    await provide_database_interface().create_db()
