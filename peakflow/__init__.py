"""Measures OpenCL and CUDA devices and keeps the history in Parquet."""

from __future__ import annotations

from typing import TYPE_CHECKING

from peakflow import errors as errors

if TYPE_CHECKING:
    from collections.abc import Iterable
    from datetime import date
    from os import PathLike

    from duckdb import DuckDBPyConnection
    from pandas import DataFrame

__version__ = "0.3.0"


def connect(lake: str | PathLike[str] | None = None) -> DuckDBPyConnection:
    """Open a DuckDB connection that has the views over a lake (default: `PEAKFLOW_LAKE`, else the user's)."""
    from peakflow.checking.view import add_findings
    from peakflow.lake.connection import open_views
    from peakflow.lake.location import Lake

    place = Lake.named(lake)
    connection = open_views(place)
    add_findings(connection, place)
    return connection


def run(
    sweep: str | PathLike[str] = "quick",
    *,
    only: Iterable[str] | str | None = None,
    device: Iterable[str | int] | str | int | None = None,
    lake: str | PathLike[str] | None = None,
    machine: str | None = None,
    timer: str = "auto",
    gpus: int = 0,
    one_at_a_time: bool = False,
) -> DataFrame:
    """Measure a sweep and add it to the lake, as `peakflow run` does but without Prefect. Return a row per point.

    A failed point is a row with a status and a reason. Too few GPUs, or rows that stay in the spool, raise
    `peakflow.errors.IncompleteRun`. After a KeyboardInterrupt the finished points are in the lake.
    """
    from peakflow.lake.location import Lake
    from peakflow.measure.frame import measure_to_frame
    from peakflow.measure.run import listed
    from peakflow.sweeps.reader import load_sweep

    points = load_sweep(str(sweep)).only(listed(only))
    return measure_to_frame(points, Lake.named(lake), listed(device), machine, timer, gpus, one_at_a_time)


def compare(
    lake: str | PathLike[str] | None = None,
    *,
    only: str | Iterable[str] | None = None,
    by: str = "device",
    as_of: str | date | None = None,
    baseline: str | None = None,
    retired: bool = False,
) -> DataFrame:
    """The rows of `peakflow compare --format json`: each device's best latest values, by reading and best first."""
    from peakflow.display.frames import as_frame
    from peakflow.lake.comparing import open_comparison
    from peakflow.lake.location import Lake

    with open_comparison(Lake.named(lake), only, by, as_of, baseline, retired) as comparison:
        return as_frame(*comparison.rows(), comparison.remarks)


def check(
    lake: str | PathLike[str] | None = None,
    *,
    since: str | date | None = None,
    machine: str | None = None,
    expect: str | PathLike[str] | None = None,
    least_effect: float | None = None,
) -> DataFrame:
    """The findings of `peakflow check --format json`. The frame's `attrs["remarks"]` say how much could be checked."""
    from pathlib import Path

    from peakflow.checking.result import run_check
    from peakflow.display.frames import as_frame
    from peakflow.importers.expectations import read_expectations
    from peakflow.lake.location import Lake

    result = run_check(
        Lake.named(lake), since, machine, least_effect, read_expectations(Path(expect)) if expect else ()
    )
    frame = as_frame(*result.rows(), result.remarks)
    frame.attrs["is_complete"] = result.is_complete
    return frame
