"""`peakflow report`."""

from pathlib import Path
from typing import Annotated

import typer

from peakflow.cli.options import LakeOption
from peakflow.cli.output_file import replacing
from peakflow.display.terminal import notify


def report(
    output: Annotated[
        Path, typer.Option("--output", "-o", metavar="FILE", help="The HTML file to write.", readable=False)
    ],
    full_check: Annotated[
        bool, typer.Option("--full-check", help="Search every series of a large lake for changes. It may take minutes.")
    ] = False,
    machine: Annotated[
        str | None, typer.Option(metavar="NAME", help="Only this machine, as evidence for a vendor.")
    ] = None,
    device: Annotated[
        str | None, typer.Option(metavar="SERIAL", help="Only this card, by its serial, UUID or PCI address.")
    ] = None,
    lake: LakeOption = None,
) -> None:
    """Write findings, tables and charts as one HTML page."""
    from peakflow.lake.location import Lake
    from peakflow.report.build import build_page

    place = Lake.named(lake)
    place.refuse_own_file(output)
    with replacing(output) as draft:
        draft.write_text(build_page(place, full_check, machine=machine, device=device), encoding="utf-8", newline="\n")
    notify(f"wrote {output}")
