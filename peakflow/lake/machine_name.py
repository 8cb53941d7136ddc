"""The name that this host goes by in a lake."""

from contextlib import suppress

from peakflow.errors import PeakflowError
from peakflow.lake.connection import explaining, open_snapshot, run_query
from peakflow.lake.location import Lake
from peakflow.system import host_names


def machine_name(lake: Lake, given: str | None = None) -> str:
    """The given one, else the host name without its domain, unless this host's last run in the lake had the domain.

    So `run` follows a worker that the lab file names with its domain, and a history under either name goes on.
    """
    if given and given.strip():
        return given
    if len(spellings := host_names.spellings()) > 1:
        with suppress(PeakflowError), open_snapshot(lake, ["latest"], history=False) as connection, explaining(lake):
            for row in run_query(connection, "lake/last_name", names=[name.lower() for name in spellings]):
                host_names.remember(row["machine"])  # for a run while the lake is away
                return str(row["machine"])
    return host_names.own_name()
