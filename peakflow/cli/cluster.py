"""`peakflow server`, `peakflow deploy` and `peakflow worker`. Each sets Prefect up before it imports it."""

import sys
from pathlib import Path
from typing import Annotated

import typer

from peakflow.display.labels import printable
from peakflow.display.terminal import notify, print_lines
from peakflow.errors import UsageError


def server(
    host: Annotated[
        str, typer.Option(metavar="ADDRESS", help="Where to listen. 0.0.0.0 lets other machines in.")
    ] = "127.0.0.1",
    port: Annotated[int, typer.Option(metavar="N", min=1, max=65535, help="Of both the API and the UI.")] = 4200,
    cert: Annotated[
        Path | None, typer.Option(metavar="FILE", help="The lab's certificate and its chain. Default: one is made.")
    ] = None,
    key: Annotated[Path | None, typer.Option(metavar="FILE", help="Its key, if that is not in the same file.")] = None,
    plain_http: Annotated[
        bool, typer.Option("--plain-http", help="Use no TLS beyond loopback, since a proxy in front does.")
    ] = False,
) -> None:
    """Run the lab's Prefect server and UI.

    It always has a password, and it runs the fleet flows too.
    """
    from peakflow.cluster.access import server_home
    from peakflow.cluster.certificates import read_certificate
    from peakflow.cluster.settings import FLEET_DEFAULTS, load_prefect

    if (key and not cert) or (cert and plain_http):
        raise UsageError("--key needs --cert, and neither goes with --plain-http")
    certificate = read_certificate(cert, key or cert) if cert else None
    load_prefect(FLEET_DEFAULTS, server_home())
    from peakflow.cluster.server import serve

    serve(host, port, certificate, plain_http)


def deploy(
    file: Annotated[str, typer.Argument(metavar="LAB.toml", help="The lab file.")],
    dry_run: Annotated[bool, typer.Option("--dry-run", help="Say what would change, and change nothing.")] = False,
) -> None:
    """Make the server match a lab file, and say what changed."""
    from peakflow.cluster.lab import load_lab
    from peakflow.cluster.settings import load_prefect

    lab = load_lab(file)
    load_prefect()
    from peakflow.cluster.client import lab_client
    from peakflow.cluster.deploy import changes, pauses

    with lab_client() as client:
        needed = changes(client, lab)
        for description, make in needed:
            if not dry_run:
                make()
            print_lines([printable(description)])
        for pause in pauses(client):
            notify(pause)
    if not needed:
        print_lines(["nothing changed"])
    elif dry_run:
        print_lines(["this was a dry run: none of it was done"])


def worker(
    machine: Annotated[
        str | None, typer.Option(metavar="NAME", help="This node's name in the lab file. Default: the host name.")
    ] = None,
    fleet: Annotated[
        bool, typer.Option("--fleet", help="Run fleet flows instead, for a server that is not `peakflow server`.")
    ] = False,
) -> None:
    """Join the lab as this node, and run its sweeps one at a time."""
    from peakflow.cluster.lab import NODE_NAME
    from peakflow.cluster.settings import FLEET_DEFAULTS, NODE_DEFAULTS, load_prefect

    if fleet and machine is not None:
        raise UsageError("--fleet measures no machine, so it does not go with --machine")
    if machine is not None and not NODE_NAME.fullmatch(machine):
        raise UsageError(f"{machine!r} is no node name: it may have letters, digits, '.', '_' and '-'")
    load_prefect(FLEET_DEFAULTS if fleet else NODE_DEFAULTS)
    from peakflow.cluster.client import lab_client
    from peakflow.cluster.worker import work_as_node, work_for_fleet

    with lab_client(wait=True) as client:
        if fleet:
            work_for_fleet(client)
        else:
            work_as_node(client, machine)


def job() -> None:
    """What a Slurm job of the lab runs. Its script says on standard input what to measure."""
    from peakflow.cluster.slurm.job import run_job

    run_job(sys.stdin.read())
