"""`peakflow install-cuda` and `peakflow wheels`."""

import re
import shlex
from pathlib import Path
from typing import Annotated

import typer

from peakflow.display.terminal import notify
from peakflow.errors import UsageError


def install_cuda(
    cuda: Annotated[
        int | None,
        typer.Option(metavar="12|13", min=12, max=13, help="Default: the newest that the driver and cards allow."),
    ] = None,
) -> None:
    """Add the CUDA back end to this Python. It needs no CUDA toolkit."""
    from peakflow.install import cuda as installer

    notify(f"the back end for CUDA {installer.install_cuda(cuda)} is installed")


def wheels(
    folder: Annotated[Path, typer.Argument(metavar="FOLDER", help="Where to put them.")],
    checkout: Annotated[Path, typer.Option(metavar="FOLDER", help="peakflow's source.")] = Path(),
    cuda: Annotated[int | None, typer.Option(metavar="12|13", min=12, max=13, help="Add the CUDA back end.")] = None,
    s3: Annotated[bool, typer.Option("--s3", help="Add what a lake on S3 needs.")] = False,
    glibc: Annotated[str, typer.Option(metavar="VERSION", help="The oldest C library among the nodes.")] = "2.28",
) -> None:
    """Collect all wheels for nodes that have no network or compiler."""
    from peakflow.install.wheels import collect_wheels

    if not re.fullmatch(r"2\.[0-9]{2}", glibc):
        raise UsageError(f"--glibc is a version such as 2.28, which `ldd --version` prints, not {glibc!r}")
    if not (checkout / "peakflow/__init__.py").is_file():
        raise UsageError(f"{checkout.absolute()} is no checkout of peakflow: give --checkout")
    requirement = collect_wheels(folder, checkout, cuda, glibc, ["s3"] * s3)
    notify(f"on a node: pip install --no-index --find-links {shlex.join([str(folder), requirement])}")
