"""Makes the page for a lake."""

from collections.abc import Sequence
from datetime import UTC, datetime

from duckdb import DuckDBPyConnection

from peakflow import __version__, checking
from peakflow.checking import Finding
from peakflow.lake.connection import explaining, open_snapshot
from peakflow.lake.engine import fetch
from peakflow.lake.location import Lake
from peakflow.lake.schema import Row
from peakflow.report import attention, history, narrowing, present, sections
from peakflow.report.html import render

_VIEWS = (*sections.VIEWS, *history.VIEWS, *checking.VIEWS)

_SUMMARY = """
    select
        count(distinct machine) as machines,
        -- Each tool knows a card by an id of its own.
        (select sum(cards)::bigint from (select max(cards) as cards from (
            select machine, count(distinct device_id) as cards
            from entries where benchmark <> lake.discovery_benchmark() group by machine, source
        ) group by machine)) as devices,
        strftime(max(measured_at) filter (where date_is_guess is not true), '%Y-%m-%d %H:%M') as newest,
        (select count(*) from results) as rows
    from entries
"""


def build_page(lake: Lake, full_check: bool = False, findings: Sequence[Finding] | None = None) -> str:
    """`findings` are all that `checking.find` gave for this lake, trouble or not. They spare the page its own check."""
    return render(_gather(lake, full_check, findings))


def _gather(lake: Lake, full_check: bool, findings: Sequence[Finding] | None) -> Row:
    with open_snapshot(lake, _VIEWS) as connection, explaining(lake):
        present.keep_present(connection)
        [summary] = fetch(connection, _SUMMARY)
        history.choose(connection, summary["rows"])
        is_partial = findings is None and not full_check and summary["rows"] > narrowing.MOST_ROWS_CHECKED
        return {
            "summary": summary | {"made": f"{datetime.now(UTC):%Y-%m-%d %H:%M}", "version": __version__},
            "entries": present.entries(connection),
            "readings": present.readings(connection),
            "heat_map": sections.heat_map(connection),
            "cells": sections.cells(connection),
            "curves": sections.curves(connection),
            "roofline": sections.roofline(connection),
            "round_trips": sections.round_trips(connection),
        } | _over_time(connection, is_partial, findings)


def _over_time(connection: DuckDBPyConnection, is_partial: bool, findings: Sequence[Finding] | None) -> Row:
    [(series,)] = connection.execute("select count(*) from latest").fetchall()
    searched = narrowing.keep_suspects(connection) if is_partial else series
    if findings is None:
        findings = checking.find(connection)
    groups = checking.group(findings)
    history.add_flagged(connection, attention.flagged_series(groups))
    if not is_partial:
        narrowing.keep_series(connection, "charted")
    charted = {row["series"] for row in fetch(connection, "select series from charted")}
    return {
        "history": history.lines(connection),
        "attention": {
            "groups": attention.lines(groups),
            "changes": attention.changes(findings, charted),
            "failures": attention.other_failures(connection, findings),
            "searched": searched,
            "series": series,
        },
    }
