"""`peakflow run` where the user has no Prefect server."""

import os
import signal
import sqlite3
import subprocess
import sys
from contextlib import closing
from pathlib import Path

import pytest

from peakflow.lake.location import Lake
from peakflow.lake.spool import spool_paths
from peakflow.system import folders
from tests.support.faulty import write_sweep
from tests.support.lake_rows import query
from tests.support.processes import wait_until

SERVER = "peakflow.cluster.embedded_server"


@pytest.mark.slow
def test_a_killed_first_start_is_repaired_and_a_dying_server_costs_no_point(start_run, tmp_path):
    """One test, since each step needs the database that the one before left, and building it is slow."""
    database, users_database = folders.node_state() / "prefect/prefect.db", tmp_path / "users.db"
    users = {"PREFECT_SERVER_DATABASE_CONNECTION_URL": f"sqlite+aiosqlite:///{users_database}"}
    sweep = write_sweep(tmp_path, "none")

    run = start_run(sweep, **users)
    run.wait_until(lambda: run.children(SERVER))
    run.children(SERVER)[0].kill()
    assert run.finish() == 1
    assert "embedded server did not start" in run.errors
    assert f"created the lake {folders.default_lake()}" in run.errors

    with closing(sqlite3.connect(database)) as connection:
        connection.execute("create table if not exists flow (id)")  # as a killed migration leaves it
    run = start_run(sweep, **users)
    assert run.finish() == 0
    assert "test.count" in run.output
    with closing(sqlite3.connect(database)) as connection:
        assert connection.execute("select key, type from artifact").fetchall() == [("sweep", "table")]
        assert connection.execute("select state_type from task_run").fetchall() == [("COMPLETED",)] * 4
    assert not Path(os.environ["PREFECT_HOME"]).exists()
    assert not users_database.exists()

    run = start_run(write_sweep(tmp_path, "none", "hang", "none"))
    run.wait_for_first_point()
    run.children(SERVER)[0].send_signal(signal.SIGKILL)
    run.children("peakflow.system.isolation")[0].kill()  # ends the hang
    wait_until(lambda: not spool_paths())
    assert run.stop(signal.SIGINT) == 130  # Prefect's client would go on retrying for a while
    counts = query(Lake.named(None), "select status, count(*) from results group by all order by all")
    assert counts == [("failed", 1), ("ok", 3)]


def test_a_lost_server_is_reported_in_words():
    code = "import httpx, peakflow.cluster.local as api\nwith api.prefect_api(): raise httpx.ConnectError('refused')"
    result = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, check=False)
    assert "PeakflowError: lost the Prefect server" in result.stderr
