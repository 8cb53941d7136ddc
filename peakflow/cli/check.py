"""`peakflow check`."""

from typing import Annotated

import typer

from peakflow.cli.options import FormatOption, LakeOption
from peakflow.display.labels import printable
from peakflow.display.tables import Format
from peakflow.display.terminal import notify, print_lines, print_rows


def check(
    since: Annotated[
        str | None, typer.Option(metavar="DATE", help="Leave out changes that began before this day (UTC) or time.")
    ] = None,
    machine: Annotated[
        str | None, typer.Option(metavar="NAME", help="Only this machine, still set against the whole fleet.")
    ] = None,
    unfold: Annotated[bool, typer.Option("--all", help="List all findings that are not trouble, too.")] = False,
    lake: LakeOption = None,
    format: FormatOption = Format.TABLE,
) -> None:
    """Find changes, outliers, failures and silent machines. Exits with 1 if there is trouble."""
    from peakflow.checking.result import run_check
    from peakflow.checking.wording import details, headline, overview
    from peakflow.lake.location import Lake

    result = run_check(Lake.named(lake), since, machine)
    shown = result.groups if unfold else result.important()
    if format is Format.TABLE:
        print_lines(map(printable, overview(result.groups, shown)))
    elif format is Format.MARKDOWN:
        rows = [(group.id, headline(group), "\n".join(details(group))) for group in shown]
        print_rows(["id", "finding", "details"], rows, format)
    else:
        print_rows(*result.rows(), format)
    for remark in result.remarks:
        notify(remark)
    raise typer.Exit(any(group.is_trouble for group in result.groups))
