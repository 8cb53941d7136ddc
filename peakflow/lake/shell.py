"""The lake's `init.sql`, which gives the stock `duckdb` shell the views with no peakflow installed."""

import glob

from peakflow.lake import views
from peakflow.lake.schema import FORMAT_VERSION

INIT_FILE = "init.sql"


def init_script(lake_url: str) -> str:
    rows, notes = "getvariable('peakflow_rows')", "getvariable('peakflow_notes')"
    finding_files = views.sql_text("queries/lake/shell").format(
        lake=views.quote(glob.escape(lake_url)),
        format=FORMAT_VERSION,
        file_lists=views.pointing_at({"history": rows, "recent": rows, "notes": notes}),
    )
    return f"""\
-- Written by peakflow, which replaces it. Use: duckdb -init LAKE/{INIT_FILE}
-- In a lake's folder it reads that lake, so a copy works too. It sees the runs that are there as it starts.
{views.foundation()}
{views.definitions()}
{finding_files}"""
