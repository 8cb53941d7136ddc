"""Finds the steps that make the server match a lab."""

from collections.abc import Callable, Iterator
from contextlib import suppress
from datetime import timedelta
from functools import partial

from prefect.client.orchestration import SyncPrefectClient
from prefect.client.schemas.actions import DeploymentScheduleCreate, WorkPoolCreate
from prefect.client.schemas.objects import StateType
from prefect.client.schemas.responses import DeploymentResponse
from prefect.client.schemas.schedules import CronSchedule
from prefect.events.actions import ChangeFlowRunState
from prefect.events.schemas.automations import AutomationCore, EventTrigger, Posture
from prefect.events.schemas.events import ResourceSpecification
from prefect.exceptions import ObjectNotFound
from prefect.workers.process import ProcessWorker
from pydantic import ValidationError

from peakflow.cluster import names
from peakflow.cluster.lab import Lab
from peakflow.cluster.plan import Deployment, Schedule, plan_deployments
from peakflow.cluster.records import lab_deployments
from peakflow.cluster.slurm.commands import SlurmError, cancel
from peakflow.cluster.slurm.request import outdated_jobs, stamp
from peakflow.errors import PeakflowError, UsageError
from peakflow.lake.publish import prepare_lake

Change = tuple[str, Callable[[], object]]


def changes(client: SyncPrefectClient, lab: Lab) -> list[Change]:
    """Each step in words, and the call that takes it. Finding them changes nothing."""
    present = {
        f"{flow}/{name}": (_as_planned(flow, found), found)
        for flow in names.FLOWS
        for name, found in lab_deployments(client, flow).items()
    }
    steps: list[Change] = []
    # A lake that was deployed before and is missing now is more likely unmounted than new.
    if all(old.parameters.get("lake") != lab.lake.url for old, _ in present.values()) and not lab.lake.exists():
        steps.append((f"created the lake {lab.lake.url}", partial(prepare_lake, lab.lake)))
    steps += [*_pool(client), *_crash_automation(client)]
    planned, earlier = plan_deployments(lab), [old for old, _ in present.values()]
    for new in planned:
        save = partial(_save, client, new, [_for_prefect(schedule) for schedule in new.schedules])
        if new.title not in present:
            steps.append((", ".join([f"created {new.title}", *(f"scheduled {s}" for s in new.schedules)]), save))
        elif differences := new.changes_from(present.pop(new.title)[0]):
            steps.append((f"updated {new.title}: {'; '.join(differences)}", save))
    # A deployment's waiting runs go with it. Its queue stays, since the records of its past runs refer to it.
    remove = client.delete_deployment
    steps += [(f"removed {title}", partial(remove, found.id)) for title, (_, found) in present.items()]
    return [*steps, *_outdated_jobs(earlier, planned)]


def _outdated_jobs(earlier: list[Deployment], planned: list[Deployment]) -> Iterator[Change]:
    if lakes := {old.parameters["lake"] for old in earlier if names.SLURM in old.schema}:
        with suppress(SlurmError):  # This machine may have no Slurm. The next run cancels them then.
            if jobs := outdated_jobs(lakes, {stamp(new.parameters, new.schema) for new in planned}):
                yield f"cancelled the waiting jobs with the old settings: {', '.join(jobs)}", partial(cancel, jobs)


def pauses(client: SyncPrefectClient) -> Iterator[str]:
    """Someone paused these on purpose, so `deploy` leaves them paused. It names them, so that no lab idles unseen."""
    for flow in names.FLOWS:
        for name, found in lab_deployments(client, flow).items():
            if found.paused or not all(schedule.active for schedule in found.schedules):
                yield f"{flow}/{name} or a schedule of it is paused: resume it in Prefect's UI"


def _pool(client: SyncPrefectClient) -> Iterator[Change]:
    try:
        kind = client.read_work_pool(names.POOL).type
    except ObjectNotFound:
        template = ProcessWorker.get_default_base_job_template()
        pool = WorkPoolCreate(name=names.POOL, type=ProcessWorker.type, base_job_template=template)
        # A worker that has just started may create it first.
        yield f"created the work pool {names.POOL}", partial(client.create_work_pool, pool, overwrite=True)
    else:
        if kind != ProcessWorker.type:
            raise PeakflowError(f"the server's work pool {names.POOL} is of the type {kind}: delete or rename it")


def _crash_automation(client: SyncPrefectClient) -> Iterator[Change]:
    """With its worker and its process both gone, no one else would end a run."""
    trigger = EventTrigger(
        match=ResourceSpecification({"prefect.resource.id": "prefect.flow-run.*"}),
        match_related=ResourceSpecification(
            {"prefect.resource.id": f"prefect.tag.{names.TAG}", "prefect.resource.role": "tag"}
        ),
        after={f"prefect.flow-run.{event}" for event in ("Pending", "Submitting", "Running", "heartbeat")},
        expect={"prefect.flow-run.*"},
        for_each={"prefect.resource.id"},
        posture=Posture.Proactive,
        within=timedelta(seconds=names.SILENCE_SECONDS),
    )
    action = ChangeFlowRunState(name="Crashed", state=StateType.CRASHED, message=names.SILENT, force=False)
    wanted = AutomationCore(name=names.CRASH_AUTOMATION, trigger=trigger, actions=[action])
    found = next(iter(client.read_automations_by_name(wanted.name)), None)
    if not found:
        yield f"created the automation {wanted.name!r}", partial(client.create_automation, wanted)
    elif not found.enabled or (found.trigger, found.actions) != (wanted.trigger, wanted.actions):
        yield f"updated the automation {wanted.name!r}", partial(client.update_automation, found.id, wanted)


def _as_planned(flow: str, found: DeploymentResponse) -> Deployment:
    schedules = [
        Schedule(
            getattr(one.schedule, "cron", type(one.schedule).__name__),
            getattr(one.schedule, "timezone", None) or "UTC",
            (one.parameters or {}).get("nodes") or [],
        )
        for one in found.schedules
    ]
    schema = found.parameter_openapi_schema or {}
    return Deployment(flow, found.name, found.work_queue_name or "", found.parameters, schema, schedules, found.version)


def _for_prefect(schedule: Schedule) -> DeploymentScheduleCreate:
    try:
        cron = CronSchedule(cron=schedule.cron, timezone=schedule.timezone)
    except ValidationError as error:
        raise UsageError(f"Prefect refuses the schedule {schedule}: {error.errors()[0]['msg']}") from None
    parameters = {"nodes": schedule.nodes} if schedule.nodes else {}
    return DeploymentScheduleCreate(schedule=cron, slug=schedule.slug, parameters=parameters)


def _save(client: SyncPrefectClient, deployment: Deployment, schedules: list[DeploymentScheduleCreate]) -> None:
    client.create_deployment(
        client.create_flow_from_name(deployment.flow),
        deployment.name,
        entrypoint=deployment.entrypoint,
        work_pool_name=names.POOL,
        work_queue_name=deployment.queue,  # which the server creates
        parameters=deployment.parameters,
        parameter_openapi_schema=deployment.schema,
        enforce_parameter_schema=True,
        schedules=schedules,
        version=deployment.version,
        tags=[names.TAG],
    )
