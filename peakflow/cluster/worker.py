"""Prefect's process worker, as a node's worker or as the fleet's."""

import asyncio
import socket
import threading
import time
from contextlib import suppress
from uuid import UUID

import httpx
import psutil
from prefect.client.orchestration import SyncPrefectClient
from prefect.client.schemas.objects import FlowRun
from prefect.exceptions import ObjectNotFound
from prefect.states import Running, Scheduled
from prefect.workers.process import ProcessWorker

from peakflow.cluster import names
from peakflow.cluster.client import refuse_open_server
from peakflow.display.terminal import notify
from peakflow.errors import PeakflowError, first_line, suggest
from peakflow.lake.publish import publish_spools
from peakflow.lake.spool import spool_paths
from peakflow.measure.lock import machine_lock
from peakflow.system.signals import stop_signals
from peakflow.tasks.deployed import lab_deployments, presumed_dead_since, read_runs

PUBLISH_SECONDS, STOP_SECONDS, REVIVE_SECONDS = 30, 20, 10
FLEET_RUNS_AT_ONCE = 8  # they only wait, and those of different schedules may overlap


class _Worker(ProcessWorker):
    """Outlasts an absent server, where Prefect's own would exit after some minutes and end its run."""

    is_stopping = False

    @classmethod
    def __dispatch_key__(cls) -> str:
        return "peakflow"  # or it would replace Prefect's own in the registry of workers

    async def sync_with_backend(self) -> None:
        with suppress(httpx.TransportError):
            await super().sync_with_backend()

    async def get_and_submit_flow_runs(self) -> list[FlowRun]:
        if self.is_stopping:
            return []
        if not self.limiter.available_tokens:  # asking for work would only disturb the measurement
            with suppress(httpx.HTTPError, ObjectNotFound, TimeoutError):
                await asyncio.wait_for(self._revive_runs(), REVIVE_SECONDS)  # the client's pauses grow to minutes
            return []
        try:
            await asyncio.to_thread(refuse_open_server)  # it may have come back without its password
            return await super().get_and_submit_flow_runs()
        except (httpx.HTTPError, PeakflowError) as error:
            self._logger.warning("Taking no runs for now: %s", first_line(error) or type(error).__name__)
            return []

    async def _revive_runs(self) -> None:
        """A run that holds a slot is alive, whatever a server that has missed its heartbeats makes of it."""
        for run_id in self.limiter.statistics().borrowers:
            if isinstance(run_id, UUID) and presumed_dead_since(await self.client.read_flow_run(run_id)):
                await self.client.set_flow_run_state(run_id, Running(message="its worker is in touch again"))

    async def end_runs(self) -> None:
        """Have a sweep publish its finished points and report its end. A cancelled worker would just kill it."""
        self.is_stopping = True
        for child in psutil.Process().children():
            with suppress(psutil.NoSuchProcess):
                child.terminate()
        end = time.monotonic() + STOP_SECONDS
        while self.is_setup and self.limiter.borrowed_tokens and time.monotonic() < end:
            await asyncio.sleep(0.1)


def work_as_node(client: SyncPrefectClient, machine: str | None) -> None:
    deployed = lab_deployments(client, names.NODE_FLOW)
    node = machine or _own_name(list(deployed))
    if node not in deployed:
        hint = f"; for --machine, {suggest(node, deployed)}" if deployed else ""
        notify(f"the lab has no node {node!r}, so this worker idles until `peakflow deploy` adds it{hint}")
    threading.Thread(target=_keep_publishing, daemon=True).start()
    asyncio.run(_until_signal(_Worker(names.POOL, [names.node_queue(node)], name=node, limit=1), end_runs=True))


def work_for_fleet(client: SyncPrefectClient, handle_signals: bool = True) -> None:
    _resume_fleet_runs(client)
    worker = _Worker(names.POOL, [names.FLEET_QUEUE], name=f"fleet on {socket.gethostname()}", limit=FLEET_RUNS_AT_ONCE)
    asyncio.run(_until_signal(worker, end_runs=False) if handle_signals else worker.start(printer=notify))


async def _until_signal(worker: _Worker, end_runs: bool) -> None:
    signalled = asyncio.Event()
    for number in stop_signals():
        asyncio.get_running_loop().add_signal_handler(number, signalled.set)
    working = asyncio.create_task(worker.start(printer=notify))
    await asyncio.wait([working, asyncio.create_task(signalled.wait())], return_when=asyncio.FIRST_COMPLETED)
    if end_runs:
        await worker.end_runs()
    working.cancel()
    with suppress(asyncio.CancelledError):
        await working


def _own_name(deployed: list[str]) -> str:
    """The host name as the lab file spells it: with its domain or, by default, without."""
    host = socket.gethostname()
    short = host.partition(".")[0]
    spellings = {node.lower(): node for node in deployed}
    return spellings.get(host.lower()) or spellings.get(short.lower()) or short


def _keep_publishing() -> None:
    """What a killed run or an absent lake left in the spool need not wait for the next night."""
    told: set[str] = set()
    while True:
        try:
            if spool_paths():
                with machine_lock():  # never beside a measurement
                    news = set(map(str, publish_spools()))
            else:
                news = set()
        except (PeakflowError, OSError) as error:
            news = {str(error)}
        for text in sorted(news - told):
            notify(text)
        told = news
        time.sleep(PUBLISH_SECONDS)


def _resume_fleet_runs(client: SyncPrefectClient) -> None:
    """Those that ended with this worker's predecessor. Their nodes have gone on, and are not started again."""
    for deployment in lab_deployments(client, names.FLEET_FLOW).values():
        under_way = {"type": {"any_": ["PENDING", "RUNNING"]}}
        for run in read_runs(client, deployment_id={"any_": [deployment.id]}, state=under_way):
            if not _has_process(run):
                client.set_flow_run_state(run.id, Scheduled(message="resumed after a restart"), force=True)


def _has_process(run: FlowRun) -> bool:
    with suppress(psutil.Error, ValueError):
        return psutil.Process(int(run.infrastructure_pid or "")).environ().get("PREFECT__FLOW_RUN_ID") == str(run.id)
    return False
