"""Measures OpenCL and CUDA devices and keeps the history in Parquet."""

from __future__ import annotations

from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from collections.abc import Iterable
    from datetime import date
    from os import PathLike

    from duckdb import DuckDBPyConnection
    from pandas import DataFrame

__version__ = "0.2.1"


def connect(lake: str | PathLike[str] | None = None) -> DuckDBPyConnection:
    """Open a DuckDB connection that has the views over a lake (default: `PEAKFLOW_LAKE`, else the user's)."""
    from peakflow.lake.connection import open_views
    from peakflow.lake.location import Lake

    return open_views(Lake.named(lake))


def compare(
    lake: str | PathLike[str] | None = None,
    *,
    only: str | Iterable[str] | None = None,
    by: str = "device",
    as_of: str | date | None = None,
    baseline: str | None = None,
) -> DataFrame:
    """The rows of `peakflow compare --format json`: each device's best latest values, by reading and best first."""
    from peakflow.display.frames import as_frame
    from peakflow.lake.comparing import open_comparison
    from peakflow.lake.location import Lake

    with open_comparison(Lake.named(lake), only, by, as_of, baseline) as comparison:
        return as_frame(*comparison.rows(), comparison.remarks)


def check(
    lake: str | PathLike[str] | None = None, *, since: str | date | None = None, machine: str | None = None
) -> DataFrame:
    """The findings of `peakflow check --format json`. The frame's `attrs["remarks"]` say how much could be checked."""
    from peakflow.checking.result import run_check
    from peakflow.display.frames import as_frame
    from peakflow.lake.location import Lake

    result = run_check(Lake.named(lake), since, machine)
    return as_frame(*result.rows(), result.remarks)
