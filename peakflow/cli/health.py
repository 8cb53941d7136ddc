"""`peakflow health`."""

import os
import sys
import time
from concurrent.futures import wait
from contextlib import suppress
from typing import TYPE_CHECKING, Annotated

import typer

from peakflow.cli.options import DeviceOption, FormatOption, LakeOption, MachineOption
from peakflow.display.tables import Format
from peakflow.display.terminal import notify, print_lines, print_rows
from peakflow.errors import PeakflowError, UsageError, first_line
from peakflow.health.verdict import COLUMNS, Answer, Problem, Verdict
from peakflow.lake.schema import Row
from peakflow.system.threads import in_background

if TYPE_CHECKING:
    from peakflow.health.examination import Examination
    from peakflow.health.publisher import Publisher

_SECONDS = 25
_START_AND_EXIT_SECONDS = 0.6
_PUBLISHING_SECONDS = 0.2


def health(
    device: DeviceOption = None,
    gpus: Annotated[int, typer.Option(metavar="N", min=0, help="The node is bad if fewer GPUs than this work.")] = 0,
    timeout: Annotated[
        int | None,
        typer.Option(
            metavar="S", min=1, max=86_400, help=f"End within so many seconds. Default: {_SECONDS}, plus --burn."
        ),
    ] = None,
    burn: Annotated[
        int, typer.Option(metavar="S", min=0, max=3600, help="Also hold all cards at their power limit for so long.")
    ] = 0,
    machine: MachineOption = None,
    lake: LakeOption = None,
    format: FormatOption = Format.TABLE,
) -> None:
    """Say whether this node is fit for the next job. Exits with 0 if so, 1 if not, and 3 if it could not tell."""
    seconds = timeout or _SECONDS + burn
    if seconds <= burn:
        raise UsageError(f"--timeout {seconds} leaves no time for --burn {burn} and the other tests")
    end = time.monotonic() + seconds - _START_AND_EXIT_SECONDS
    os.environ.setdefault("PATH", os.defpath)
    examination: Examination | None = None
    publisher: Publisher | None = None

    def examine() -> None:
        nonlocal examination, publisher
        from peakflow.devices import bus
        from peakflow.health.examination import Examination, Request
        from peakflow.health.publisher import Publisher
        from peakflow.lake.location import Lake

        if "SLURM_JOB_GPUS" in os.environ:
            bus.name_visible_cards_by_uuid()
        publisher = Publisher(Lake.named(lake), bool(machine), seconds)
        examination = Examination(Request(device or [], gpus, burn, machine, end), publisher.send)
        examination.run()

    # All that can hang or fail is in that thread. A fault of ours must not exit with 1, which drains the node.
    wait([work := in_background(examine)], end - time.monotonic())
    error = work.exception() if work.done() else None
    if isinstance(error, UsageError):
        raise error
    verdict = (
        examination.verdict if examination else Verdict(machine or "", [Problem(Answer.UNKNOWN, "the time ran out")])
    )
    if error and verdict.answer is not Answer.BAD:
        cause = str(error) if isinstance(error, PeakflowError) else f"peakflow failed: {error!r}"
        verdict = Verdict(verdict.machine, [Problem(Answer.UNKNOWN, first_line(cause))])
    with suppress(Exception):
        _show(verdict, format)
        published = publisher.answers(min(_PUBLISHING_SECONDS, end - time.monotonic())) if publisher else []
        for remark in (*verdict.remarks, *published):
            notify(remark)
        sys.stderr.flush()
    os._exit(verdict.answer.exit_status)  # A thread may be stuck, and the children end with this process.


def _show(verdict: Verdict, format: Format) -> None:
    if format is Format.TABLE:
        print_lines(verdict.lines())
        return
    records: list[Row] = verdict.records()
    print_rows(COLUMNS, ([record[name] for name in COLUMNS] for record in records), format)
    notify(verdict.headline())
