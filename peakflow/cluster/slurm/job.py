"""What a job does on its node. It needs no Prefect."""

import json
import os
import re
from dataclasses import replace

from peakflow.cluster.slurm.request import Work
from peakflow.devices import bus
from peakflow.display.terminal import notify
from peakflow.lake.location import Lake
from peakflow.measure.known_devices import discover_for
from peakflow.measure.run import Run
from peakflow.measure.standalone import measure_and_publish
from peakflow.system.signals import interruptible


def run_job(text: str) -> None:
    order = json.loads(text)
    work = Work(**order["work"])
    given = [int(number) for number in re.findall(r"\d+", os.environ.get("SLURM_JOB_GPUS", ""))]
    new = [number for number in given if number not in order["measured_gpus"]]
    if given and not new:
        notify("this job's GPUs have been measured already")
        return

    bus.name_visible_cards_by_uuid()

    def plan() -> Run:
        found = discover_for(Lake(work.lake), work.machine).expecting(len(given)).select(work.device)
        devices = [device for device in found.devices if device.device_id not in order["measured_ids"]]
        run = Run(work.points(), replace(found, devices=devices), work.timer, one_at_a_time=work.one_at_a_time)
        for row in run.rows:
            row["job_gpus"] = new
        return run

    with interruptible():
        # Packing would keep these GPUs from others, and a lake that a node cannot see is not mounted.
        run = measure_and_publish(plan, Lake(work.lake), keeps_the_lake=False)
    if run.rows:
        run.require_success(run.publications)
