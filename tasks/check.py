"""Checking the lake, and telling the lab what is new."""

from typing import cast

import prefect.blocks.notifications  # noqa: F401  (so that their types can be loaded)
from httpx import HTTPStatusError
from prefect import task
from prefect.artifacts import create_table_artifact
from prefect.blocks.abstract import NotificationBlock
from prefect.blocks.core import Block
from prefect.cache_policies import NO_CACHE
from prefect.events import emit_event

from peakflow import checking
from peakflow.checking.findings import Finding, Group
from peakflow.checking.marks import ANNOUNCED, NOTIFIED, Marks, add_mark
from peakflow.checking.news import news
from peakflow.checking.wording import details, headline
from peakflow.display.labels import counted
from peakflow.errors import PeakflowError, UsageError
from peakflow.lake.connection import explaining, open_snapshot
from peakflow.lake.location import Lake

_MOST_IN_A_MESSAGE = 10


@task(name="check", cache_policy=NO_CACHE)
def check_lake(lake: Lake) -> list[Finding]:
    with open_snapshot(lake, checking.VIEWS) as connection, explaining(lake):
        return checking.find(connection)


@task(name="alert", cache_policy=NO_CACHE)
def alert(lake: Lake, found: list[Finding], notify: str | None) -> None:
    """Leave an artifact, emit an event for each new line, and send those in one message through the block."""
    lines = [line for line in checking.group(found) if line.is_trouble]
    with open_snapshot(lake, ["notes"], history=False) as connection, explaining(lake):
        announced, notified = Marks(connection, ANNOUNCED), Marks(connection, NOTIFIED)
    table = [{"id": line.id, "finding": headline(line), "details": " | ".join(details(line))} for line in lines]
    create_table_artifact(table, key="check", description=f"Trouble: {len(lines)}" if lines else "No trouble found")

    # Each is marked apart and only once it is out, so a message that fails is sent again without its events.
    new, findings = news(lines, announced)
    for line in new:
        _emit(line)
    if findings:
        add_mark(lake, ANNOUNCED, findings)
    if notify:
        new, findings = news(lines, notified)
        if new:
            _send(notify, new)
        if findings:
            add_mark(lake, NOTIFIED, findings)


def _emit(line: Group) -> None:
    names = ("kind", "machine", "device_id", "benchmark", "change_pct", "baseline", "value", "unit", "cause")
    emit_event(
        event=f"peakflow.finding.{line.kind}",
        resource={"prefect.resource.id": f"peakflow.finding.{line.id}", "prefect.resource.name": headline(line)},
        payload={name: getattr(line.worst, name) for name in names}
        | {"id": line.id, "since": line.since.isoformat(), "machines": line.machines, "findings": len(line.findings)},
    )


def _send(name: str, lines: list[Group]) -> None:
    try:
        block = Block.load(name)
    except ValueError:
        raise UsageError(f"the server has no block {name!r}: create it, or mend `notify` in the lab file") from None
    if not hasattr(block, "notify"):
        raise UsageError(f"the block {name!r} sends no notifications: mend `notify` in the lab file")
    parts = ["\n".join([f"{line.id} {headline(line)}", *details(line)]) for line in lines[:_MOST_IN_A_MESSAGE]]
    if len(lines) > len(parts):
        parts.append(f"`peakflow check` lists {len(lines) - len(parts):,} more.")
    # Chat services read these as links and mentions.
    body = "\n\n".join(parts).translate(str.maketrans("<>[]@", "()() "))
    sender = cast(NotificationBlock, block)
    try:
        with sender.raise_on_failure():
            sender.notify(body, subject=f"peakflow: {counted(len(lines), 'new finding')}")  # type: ignore[unused-coroutine]
    except Exception as error:
        # Its own words may hold the webhook's address, which is a secret.
        why = f"HTTP {error.response.status_code}" if isinstance(error, HTTPStatusError) else type(error).__name__
        raise PeakflowError(f"the block {name!r} could not send ({why}); the next run tries again") from None
