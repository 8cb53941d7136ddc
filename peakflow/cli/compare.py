"""`peakflow compare`."""

import gc
from typing import Annotated

import typer

from peakflow.cli.options import FormatOption, LakeOption, OnlyOption
from peakflow.display.naming import Per
from peakflow.display.tables import Format
from peakflow.display.terminal import notify, print_lines, print_rows


def compare(
    only: OnlyOption = None,
    by: Annotated[Per, typer.Option(case_sensitive=False, help="What to set side by side.")] = Per.DEVICE,
    as_of: Annotated[
        str | None, typer.Option(metavar="DATE", help="As things stood at the end of this day (UTC), or at this time.")
    ] = None,
    baseline: Annotated[
        str | None,
        typer.Option(metavar="GLOB", help="Take ratios to this machine, device, back end, driver or tool."),
    ] = None,
    unfold: Annotated[bool, typer.Option("--all", help="Give each of many equal devices a line.")] = False,
    retired: Annotated[bool, typer.Option("--retired", help="Include retired machines and cards.")] = False,
    lake: LakeOption = None,
    format: FormatOption = Format.TABLE,
) -> None:
    """Set each device's best latest values side by side."""
    from peakflow.lake.comparing import open_comparison
    from peakflow.lake.location import Lake

    with open_comparison(Lake.named(lake), only, by, as_of, baseline, retired) as comparison:
        for remark in comparison.remarks:
            notify(remark)
        gc.disable()  # A fleet has so many cells that looking for cycles among them takes longer than the layout.
        try:
            if format in (Format.CSV, Format.JSON):
                print_rows(*comparison.rows(), format)
            elif format is Format.TABLE:
                print_lines(comparison.table().lines(unfold))
            elif not comparison.is_empty:
                print_rows(*comparison.table().flat(), format)
        finally:
            gc.enable()
