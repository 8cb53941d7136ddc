"""Checking the lake, and sending alerts for what is new."""

from typing import cast

import prefect.blocks.notifications  # noqa: F401  (so that their types can be loaded)
from httpx import HTTPStatusError
from prefect import task
from prefect.artifacts import create_table_artifact
from prefect.blocks.abstract import NotificationBlock
from prefect.blocks.core import Block
from prefect.cache_policies import NO_CACHE
from prefect.events import emit_event

from peakflow.checking.findings import Group
from peakflow.checking.notes import ANNOUNCED, NOTIFIED, FindingNotes, note_findings, unsent_alerts
from peakflow.checking.result import CheckResult, run_check
from peakflow.checking.wording import details, headline
from peakflow.display.labels import counted
from peakflow.display.tables import as_markdown
from peakflow.errors import PeakflowError, UsageError
from peakflow.lake.connection import explaining, open_snapshot
from peakflow.lake.location import Lake
from peakflow.system import folders
from peakflow.system.locks import lock_file

_MOST_IN_A_MESSAGE, _MOST_IN_FULL = 10, 100


@task(name="check", cache_policy=NO_CACHE)
def check_lake(lake: Lake) -> CheckResult:
    return run_check(lake, with_cards=True)


@task(name="alert", cache_policy=NO_CACHE)
def alert(lake: Lake, result: CheckResult, notify: str | None) -> None:
    """Leave an artifact, emit an event for each new group, and send those in one message through the block."""
    groups = [group for group in result.groups if group.is_trouble]
    _leave_artifact(groups, result)
    folders.node_state().mkdir(parents=True, exist_ok=True)
    with lock_file(folders.node_state() / "alert.lock"):  # A fleet run and a scheduled check may find the same.
        _send_new(lake, groups, notify)


def _leave_artifact(groups: list[Group], result: CheckResult) -> None:
    """Prefect's UI cuts off a table's long cells, so the description has the findings in full."""
    table = [{"id": group.id, "finding": headline(group), "details": " | ".join(details(group))} for group in groups]
    verdict = f"Trouble: {len(groups)}" if groups else "No trouble found" if result.is_complete else "Could not tell"
    findings = (
        "\n".join(
            [
                f"**{as_markdown(headline(group))}** ({group.id})\n",
                *(f"- {as_markdown(text)}" for text in details(group)),
            ]
        )
        for group in groups[:_MOST_IN_FULL]
    )
    description = "\n\n".join([verdict, *findings, *map(as_markdown, result.remarks)])
    create_table_artifact(table, key="check", description=description)


def _send_new(lake: Lake, groups: list[Group], notify: str | None) -> None:
    with open_snapshot(lake, ["notes"], history=False) as connection, explaining(lake):
        announced, notified = FindingNotes(connection, ANNOUNCED), FindingNotes(connection, NOTIFIED)
    # Events and messages are noted separately, after sending, so a failed message is sent again without its events.
    if new := unsent_alerts(groups, announced):
        for group in new:
            _emit(group)
        note_findings(lake, ANNOUNCED, (finding for group in new for finding in group.findings))
    if notify and (new := unsent_alerts(groups, notified)):
        _send(notify, new)
        note_findings(lake, NOTIFIED, (finding for group in new for finding in group.findings))


def _emit(group: Group) -> None:
    names: tuple[str, ...] = (
        "kind",
        "machine",
        "device_id",
        "benchmark",
        "change_pct",
        "baseline",
        "value",
        "unit",
        "cause",
    )
    names += ("part", "serial", "summary", "action")
    extent = {"since": group.since.isoformat(), "machines": group.machines, "findings": len(group.findings)}
    emit_event(
        event=f"peakflow.finding.{group.kind}",
        resource={"prefect.resource.id": f"peakflow.finding.{group.id}", "prefect.resource.name": headline(group)},
        payload={name: getattr(group.worst, name) for name in names} | {"id": group.id} | extent,
    )


def _send(name: str, groups: list[Group]) -> None:
    try:
        block = Block.load(name)
    except ValueError:
        raise UsageError(f"the server has no block {name!r}: create it, or correct `notify` in the lab file") from None
    if not hasattr(block, "notify"):
        raise UsageError(f"the block {name!r} sends no notifications: correct `notify` in the lab file")
    parts = ["\n".join([f"{group.id} {headline(group)}", *details(group)]) for group in groups[:_MOST_IN_A_MESSAGE]]
    if len(groups) > len(parts):
        parts.append(f"`peakflow check` lists {len(groups) - len(parts):,} more.")
    # Chat services read these as links and mentions.
    body = "\n\n".join(parts).translate(str.maketrans("<>[]@", "()() "))
    sender = cast(NotificationBlock, block)
    try:
        with sender.raise_on_failure():
            sender.notify(body, subject=f"peakflow: {counted(len(groups), 'new finding')}")  # type: ignore[unused-coroutine]
    except Exception as error:
        # The error's text may hold the webhook's address, which is a secret.
        why = f"HTTP {error.response.status_code}" if isinstance(error, HTTPStatusError) else type(error).__name__
        raise PeakflowError(f"the block {name!r} could not send ({why}); the next run tries again") from None
