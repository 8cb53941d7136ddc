"""The command line. Commands import what they need when called, so that reading stays quick."""

import os
import signal
import sys
from collections.abc import Callable
from pathlib import Path
from typing import Annotated, NoReturn

import typer

from peakflow import __version__
from peakflow.cli import adding, check, cluster, compare, health, install, listing, metrics, notes, report, run, sql
from peakflow.display.terminal import notify, print_lines
from peakflow.errors import PeakflowError

app = typer.Typer(
    help="Measure OpenCL and CUDA devices, keep the history in Parquet, and compare machines.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
    context_settings={"help_option_names": ["-h", "--help"]},
)


def _print_version(wanted: bool) -> None:
    if wanted:
        print_lines([f"peakflow {__version__}"])
        raise typer.Exit


@app.callback()
def _options(
    version: Annotated[bool, typer.Option("--version", callback=_print_version, help="Show the version.")] = False,
) -> None:
    pass


_COMMANDS: list[Callable[..., None]] = [listing.devices, listing.benchmarks, run.run, health.health, adding.ingest]
_COMMANDS += [compare.compare, sql.sql, adding.import_, report.report, check.check, notes.ack, notes.retire]
_COMMANDS += [metrics.metrics, notes.retract, adding.create, cluster.server, cluster.deploy, cluster.worker]
_COMMANDS += [install.install_cuda, install.wheels]
for command in _COMMANDS:
    app.command(command.__name__.removesuffix("_").replace("_", "-"))(command)
app.command("job", hidden=True)(cluster.job)


def main() -> None:
    # Ctrl-C ends a command at once, as SIGTERM does. Children die with it and files appear whole, so nothing is left.
    if signal.getsignal(signal.SIGINT) is signal.default_int_handler:
        signal.signal(signal.SIGINT, signal.SIG_DFL)
    for name, mode in (("stdin", "r"), ("stdout", "w"), ("stderr", "w")):
        if getattr(sys, name) is None:  # The caller closed it.
            setattr(sys, name, Path(os.devnull).open(mode))  # noqa: SIM115
    # By default each reserves gigabytes of address space, which a job's `ulimit -v` may not allow.
    os.environ.setdefault("ARROW_DEFAULT_MEMORY_POOL", "system")
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    try:
        app(prog_name="peakflow")
    except PeakflowError as error:
        notify(str(error))
        _exit(error.exit_status)
    except OSError as error:  # Such as a full disk, or a folder that is gone or closed to the user.
        notify(f"{error.filename}: {error.strerror}" if error.filename else str(error))
        _exit(1)
    except MemoryError:
        notify("there is not enough memory")
        _exit(1)
    except SystemExit as finished:
        _exit(int(finished.code or 0))


def _exit(status: int) -> NoReturn:
    if "prefect" in sys.modules:  # Its exit hooks take long, and would retry for minutes if the server is gone.
        sys.stdout.flush()
        os._exit(status)
    sys.exit(status)
