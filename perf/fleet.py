"""Times what the fleet flow adds to its nodes' sweeps: `python perf/fleet.py [NODES]`.

The server, its fleet worker, the deployments and the lake are real. The nodes are played by this script, which
completes each one's run as soon as it appears, so all of the time is overhead. Their rows are in the lake already:
the nightly sweep's points on eight devices each, with made-up values.

PREFECT_SERVER_DATABASE_CONNECTION_URL puts the server on a PostgreSQL database, which should be an empty one.
"""

import os
import sys
import tempfile
import time
from dataclasses import replace
from pathlib import Path

from running import table

from peakflow.cluster.names import RUN_ID_LABEL
from peakflow.devices.discovery import discover
from peakflow.lake.location import Lake
from peakflow.lake.publish import publish_spools, require_published
from peakflow.lake.spool import Spool
from peakflow.measure.run import Run
from peakflow.sweeps.reader import load_sweep

sys.path.append(str(Path(__file__).parents[1]))
from tests.support.local_lab import LocalLab

DATABASE = "PREFECT_SERVER_DATABASE_CONNECTION_URL"
DEVICES, REPEATS = 8, 3


def fill(lake: Lake, nodes: list[str]) -> dict[str, str]:
    """Each node's run id."""
    inventory, sweep, run_ids = discover(), load_sweep("nightly"), {}
    for node in nodes:
        devices = [replace(inventory.devices[0], device_id=f"{node}/{number}") for number in range(DEVICES)]
        run = Run(sweep, replace(inventory, machine=node, devices=devices, dead=[]))
        rows = [row | {"status": "ok", "value": 1.0 + number} for number, row in enumerate(run.rows)]
        with Spool.begin(lake, run.run_id, rows):
            run_ids[node] = run.run_id
    require_published(publish_spools())
    return run_ids


def fleet_run(lab: LocalLab, run_ids: dict[str, str]) -> tuple[float, float, str]:
    """Seconds from `prefect deployment run` to the final state, those spent in the flow, and the state's message."""
    start, waiting = time.perf_counter(), len(run_ids)
    lab.prefect("deployment", "run", "fleet/lab").check_returncode()
    due = {"state": {"type": {"any_": ["SCHEDULED"]}}, "parent_task_run_id": {"is_null_": False}}
    while waiting and lab.runs("lab")[-1]["state_type"] not in ("FAILED", "CRASHED"):
        time.sleep(0.2)
        for run in lab.api("/flow_runs/filter", flow_runs=due):
            labels = {RUN_ID_LABEL: run_ids[run["parameters"]["machine"]]}
            lab.api(f"/flow_runs/{run['id']}/labels", "PATCH", **labels)
            lab.api(f"/flow_runs/{run['id']}/set_state", state={"type": "COMPLETED"})
            waiting -= 1
    ended = lab.ended(lab.runs("lab")[-1]["id"])
    return time.perf_counter() - start, ended["total_run_time"], ended["state"]["message"]


def main(count: int) -> None:
    nodes = [f"gpu{number:03}" for number in range(count)]
    database = {DATABASE: os.environ[DATABASE]} if DATABASE in os.environ else {}
    rows: list[tuple[object, ...]] = []
    with tempfile.TemporaryDirectory() as folder, LocalLab(Path(folder), **database) as lab:
        os.environ["XDG_STATE_HOME"] = folder
        text = f"nodes = {nodes}"
        steps = {"first start": lab.start_server, "deploy": lambda: lab.deploy(text)}
        for name, step in [*steps.items(), ("deploy again", steps["deploy"])]:
            start = time.perf_counter()
            step()
            rows.append((name, time.perf_counter() - start, None, None))
        run_ids = fill(lab.lake, nodes)
        rows += [("fleet run", *fleet_run(lab, run_ids)) for _ in range(REPEATS)]
    table(
        f"{count} nodes, {'PostgreSQL' if database else 'SQLite'}", ["step", "seconds", "in the flow", "outcome"], rows
    )


if __name__ == "__main__":
    main(int(sys.argv[1]) if sys.argv[1:] else 50)
