"""The command line. Commands import what they need when called, so that reading stays quick."""

import sys

import typer

from peakflow.cli import benchmarks, compare, devices, ingest, run, sql
from peakflow.cli.output import notify
from peakflow.errors import PeakflowError

app = typer.Typer(
    help="Measure OpenCL and CUDA devices, keep the history in Parquet, and compare machines.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
)
for command in (devices.devices, benchmarks.benchmarks, run.run, ingest.ingest, compare.compare, sql.sql):
    app.command()(command)


def main() -> None:
    try:
        app(prog_name="peakflow")
    except PeakflowError as error:
        notify(str(error))
        sys.exit(error.exit_status)
