"""Prefect's process worker, as a node's worker or as the fleet's."""

import asyncio
import socket
import threading
import time
from collections.abc import Awaitable, Callable
from contextlib import suppress

import httpx
import psutil
from prefect.client.orchestration import SyncPrefectClient
from prefect.client.schemas.objects import FlowRun
from prefect.exceptions import ObjectNotFound
from prefect.states import Running, Scheduled
from prefect.workers.process import ProcessWorker

from peakflow import __version__
from peakflow.cluster import names
from peakflow.cluster.client import refuse_open_server
from peakflow.cluster.prefect_internals import FLOW_RUN_ID_VARIABLE, OwnWorkerType, runs_in_slots
from peakflow.cluster.records import lab_deployments, presumed_dead_since, read_runs
from peakflow.display.terminal import notify
from peakflow.errors import PeakflowError, first_line, suggest
from peakflow.lake.publish import publish_spools
from peakflow.lake.spool import spool_paths
from peakflow.measure.lock import machine_lock
from peakflow.system import host_names
from peakflow.system.signals import on_stop

PUBLISH_SECONDS, STOP_SECONDS, REVIVE_SECONDS = 30, 20, 10
FLEET_RUNS_AT_ONCE = 32  # they only wait, and those of different schedules may overlap


class _Worker(OwnWorkerType, ProcessWorker):
    """Waits for an absent server. Prefect's own worker would exit after some minutes and end its run."""

    def __init__(self, name: str, queue: str, slots: int) -> None:
        super().__init__(names.POOL, [queue], name=name, limit=slots)
        self.slots, self.is_stopping = slots, False

    async def sync_with_backend(self) -> None:
        with suppress(httpx.TransportError):
            await super().sync_with_backend()

    async def get_and_submit_flow_runs(self) -> list[FlowRun]:
        if self.is_stopping:
            return []
        if len(runs_in_slots(self)) >= self.slots:  # asking for work would only disturb the measurement
            with suppress(httpx.HTTPError, ObjectNotFound, TimeoutError):
                await asyncio.wait_for(self._revive_runs(), REVIVE_SECONDS)  # the client's pauses grow to minutes
            return []
        try:
            await asyncio.to_thread(refuse_open_server)  # it may have come back without its password
            return await super().get_and_submit_flow_runs()
        except (httpx.HTTPError, PeakflowError) as error:
            notify(f"taking no runs for now: {first_line(error) or type(error).__name__}")
            return []

    async def _revive_runs(self) -> None:
        """A run that holds a slot is alive, even if the server missed its heartbeats and marked it as crashed."""
        for run_id in runs_in_slots(self):
            if presumed_dead_since(await self.client.read_flow_run(run_id)):
                await self.client.set_flow_run_state(run_id, Running(message="its worker is in touch again"))

    async def end_runs(self) -> None:
        """Have a sweep publish its finished points and report its end. A cancelled worker would just kill it."""
        self.is_stopping = True
        for child in psutil.Process().children():
            with suppress(psutil.NoSuchProcess):
                child.terminate()
        end = time.monotonic() + STOP_SECONDS
        while runs_in_slots(self) and time.monotonic() < end:
            await asyncio.sleep(0.1)

    async def work(self, before_stop: Callable[[], Awaitable[None] | None]) -> None:
        """Run until a stop signal. `before_stop` runs in the event loop."""
        loop, working = asyncio.get_running_loop(), asyncio.create_task(self.start(printer=notify))

        async def stop() -> None:
            if ending := before_stop():
                await ending
            working.cancel()

        with on_stop(lambda _: asyncio.run_coroutine_threadsafe(stop(), loop)), suppress(asyncio.CancelledError):
            await working


def work_as_node(client: SyncPrefectClient, machine: str | None) -> None:
    deployed = lab_deployments(client, names.NODE_FLOW)
    node = machine or _own_name(list(deployed))
    if node not in deployed:
        hint = f"; for --machine, {suggest(node, deployed)}" if deployed else ""
        notify(f"the lab has no node {node!r}, so this worker idles until `peakflow deploy` adds it{hint}")
    elif names.SLURM in (deployed[node].parameter_openapi_schema or {}):
        notify("the lab measures through Slurm, so this worker gets no runs")
    elif deployed[node].version != __version__:
        theirs = deployed[node].version or "0.2 or older"
        notify(f"this is peakflow {__version__}, and the lab was deployed with {theirs}: upgrade all, and deploy again")
    threading.Thread(target=_keep_publishing, daemon=True).start()
    worker = _Worker(node, names.node_queue(node), slots=1)
    asyncio.run(worker.work(worker.end_runs))


def work_for_fleet(client: SyncPrefectClient, before_stop: Callable[[], None] = lambda: None) -> None:
    _resume_fleet_runs(client)
    asyncio.run(_Worker(f"fleet on {socket.gethostname()}", names.FLEET_QUEUE, FLEET_RUNS_AT_ONCE).work(before_stop))


def _own_name(deployed: list[str]) -> str:
    """The host name as the lab file spells it: with its domain or, by default, without."""
    nodes = {node.lower(): node for node in deployed}
    for spelling in reversed(host_names.spellings()):
        if node := nodes.get(spelling.lower()):
            host_names.remember(node)  # so that `peakflow run` spells it alike
            return node
    return host_names.spellings()[0]


def _keep_publishing() -> None:
    """What a killed run or an absent lake left in the spool need not wait for the next night."""
    told: set[str] = set()
    while True:
        messages = set()
        try:
            if spool_paths():
                with machine_lock(tell=lambda _: None):  # never beside a measurement
                    messages = set(map(str, publish_spools()))
        except (PeakflowError, OSError) as error:
            messages = {str(error)}
        for text in sorted(messages - told):
            notify(text)
        told = messages
        time.sleep(PUBLISH_SECONDS)


def _resume_fleet_runs(client: SyncPrefectClient) -> None:
    """Those that were killed with the previous fleet worker. Their nodes have gone on, and are not started again."""
    deployments = (
        one for flow in (names.FLEET_FLOW, names.NODE_FLOW) for one in lab_deployments(client, flow).values()
    )
    if ids := [one.id for one in deployments if one.work_queue_name == names.FLEET_QUEUE]:
        for run in read_runs(client, deployment_id={"any_": ids}, state={"type": {"any_": ["PENDING", "RUNNING"]}}):
            if not _has_process(run):
                client.set_flow_run_state(run.id, Scheduled(message="resumed after a restart"), force=True)


def _has_process(run: FlowRun) -> bool:
    with suppress(psutil.Error, ValueError):
        return psutil.Process(int(run.infrastructure_pid or "")).environ().get(FLOW_RUN_ID_VARIABLE) == str(run.id)
    return False
