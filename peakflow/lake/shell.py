"""Scripts that give the stock `duckdb` shell the views, with no peakflow installed."""

import glob
from collections.abc import Iterable

from peakflow.lake import views
from peakflow.lake.copies import USUAL_NAME
from peakflow.lake.schema import FORMAT_VERSION

INIT_FILE = "init.sql"

_MARK = "-- Written by peakflow"


def init_script(lake_url: str) -> str:
    """The one that lies in the lake, for programs that were written for release 0.2.1."""
    # A script cannot know its own folder. It tries the current one, then the path at which it was written.
    folder = f"""(
    select if(count(*) > 0, '.', {views.quote(glob.escape(lake_url))})
    from read_text('{INIT_FILE}') where starts_with(content, '{_MARK}')
)"""
    return f"""\
{_MARK}, which replaces it. Anyone who can write to the lake can change it, so do not run it with your rights.
-- `peakflow sql --init` prints a script of your own.
{_script(folder, (), ())}"""


def own_script(lake_url: str, damaged: Iterable[str], spares: Iterable[str]) -> str:
    """The shell can verify no checksum, so it is told which files are damaged, and which copies of notes to read."""
    return f"""\
-- Printed by `peakflow sql --init`, for `duckdb -init FILE`. It sees the runs that are there as it starts.
{_script(views.quote(glob.escape(lake_url)), damaged, spares)}"""


def _script(folder: str, damaged: Iterable[str], spares: Iterable[str]) -> str:
    rows, notes = "getvariable('peakflow_rows')", "getvariable('peakflow_notes')"
    finding_files = views.sql_text("queries/lake/shell").format(
        folder=folder,
        # The shell reads a script line by line, so no name may break one.
        damaged=views.quote_all(filter(str.isprintable, damaged)),
        spares=views.quote_all(filter(str.isprintable, spares)),
        usual_name=views.quote(USUAL_NAME),
        format=FORMAT_VERSION,
        file_lists=views.pointing_at({"history": rows, "recent": rows, "notes": notes}),
    )
    return f"{views.foundation()}\n{views.definitions()}\n{finding_files}"
