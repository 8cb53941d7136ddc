"""Measures OpenCL and CUDA devices and keeps the history in Parquet."""

from __future__ import annotations

from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from os import PathLike

    from duckdb import DuckDBPyConnection

__version__ = "0.2.1"


def connect(lake: str | PathLike[str] | None = None) -> DuckDBPyConnection:
    """Open a DuckDB connection that has the views over a lake (default: `PEAKFLOW_LAKE`, else the user's)."""
    from peakflow.lake.connection import open_views
    from peakflow.lake.location import Lake

    return open_views(Lake.named(lake))
