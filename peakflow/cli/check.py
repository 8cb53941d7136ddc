"""`peakflow check`."""

from typing import Annotated

import typer

from peakflow.cli.options import ExpectOption, FormatOption, LakeOption, LeastEffectOption
from peakflow.display.labels import printable
from peakflow.display.tables import Format
from peakflow.display.terminal import notify, print_lines, print_rows


def check(
    since: Annotated[
        str | None, typer.Option(metavar="DATE", help="Leave out changes that began before this day (UTC), or 7d ago.")
    ] = None,
    machine: Annotated[
        str | None, typer.Option(metavar="NAME", help="Accept or reject this machine, set against the whole fleet.")
    ] = None,
    expect: ExpectOption = None,
    least_effect: LeastEffectOption = None,
    unfold: Annotated[bool, typer.Option("--all", help="List all findings that are not trouble, too.")] = False,
    lake: LakeOption = None,
    format: FormatOption = Format.TABLE,
) -> None:
    """Say which cards are slow, failing or silent. Exits with 1 if there is trouble."""
    from peakflow.checking.result import run_check
    from peakflow.checking.wording import details, headline, overview
    from peakflow.importers.expectations import read_expectations
    from peakflow.lake.location import Lake

    result = run_check(Lake.named(lake), since, machine, least_effect, read_expectations(expect) if expect else ())
    shown = result.groups if unfold else result.important()
    if format is Format.TABLE:
        print_lines(map(printable, overview(result.groups, shown, result.is_complete)))
    elif format is Format.MARKDOWN:
        rows = [(group.id, headline(group), "\n".join(details(group))) for group in shown]
        print_rows(["id", "finding", "details"], rows, format)
    else:
        print_rows(*result.rows(), format)
    for remark in result.remarks:
        notify(remark)
    raise typer.Exit(1 if any(group.is_trouble for group in result.groups) else 0 if result.is_complete else 3)
