"""Options that several commands share."""

from pathlib import Path
from typing import Annotated

import typer

from peakflow.display.tables import Format

LakeOption = Annotated[
    str | None,
    typer.Option(
        "--lake",
        metavar="LAKE",
        help="The lake: a folder or an fsspec URL. Default: PEAKFLOW_LAKE, else one in your data folder.",
    ),
]
OnlyOption = Annotated[
    list[str] | None,
    typer.Option("--only", metavar="GLOB", help="Only these benchmarks, such as 'transfer.*'. Repeatable."),
]
FormatOption = Annotated[Format, typer.Option("--format", case_sensitive=False, help="How to print rows.")]
DeviceOption = Annotated[
    list[str] | None,
    typer.Option(
        "--device",
        metavar="GLOB",
        help="Only these devices: by name, platform, back end, gpu or cpu, index, UUID or PCI address. Repeatable.",
    ),
]
MachineOption = Annotated[str | None, typer.Option(metavar="NAME", help="Default: the short host name.")]
ExpectOption = Annotated[Path | None, typer.Option(metavar="TABLE", help="A vendor's least figures, to check too.")]
LeastEffectOption = Annotated[
    float | None, typer.Option(metavar="PERCENT", help="Find losses this small against a series' own past.")
]
