"""`peakflow metrics`."""

from pathlib import Path
from typing import Annotated

import typer

from peakflow.cli.options import LakeOption
from peakflow.cli.output_file import replacing
from peakflow.display.terminal import print_lines


def metrics(
    output: Annotated[
        Path | None,
        typer.Option(
            "--output", "-o", metavar="FILE", help="Replace this file whole, as node exporter needs.", readable=False
        ),
    ] = None,
    lake: LakeOption = None,
) -> None:
    """Give each card's values, findings and error counters to Prometheus."""
    from peakflow.checking.result import run_check
    from peakflow.lake.location import Lake
    from peakflow.report.metrics import metrics_text

    place = Lake.named(lake)
    if output is None or str(output) == "-":
        print_lines(metrics_text(run_check(place, with_cards=True)).decode().removesuffix("\n").split("\n"))
        return
    place.refuse_own_file(output)
    with replacing(output) as draft:
        draft.write_bytes(metrics_text(run_check(place, with_cards=True)))
