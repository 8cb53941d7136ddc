"""A whole run without Prefect."""

from collections.abc import Callable
from contextlib import nullcontext

from peakflow.display.terminal import notify
from peakflow.lake.location import Lake
from peakflow.lake.publish import publish_spools
from peakflow.measure.lock import machine_lock
from peakflow.measure.run import Run, prepare


def measure_and_publish(plan: Callable[[], Run], lake: Lake, keeps_the_lake: bool = True) -> Run:
    """`plan` is called once the machine is ours. The finished points are published however the run ends.

    Only one that `keeps_the_lake` creates or packs it.
    """
    with machine_lock():
        run = plan()
        prepare(run.inventory, lake if keeps_the_lake else None)
        try:
            with run.spooled(lake, has_lock=True):
                run.measure_all()
        finally:
            run.publications = publish_spools(nullcontext if keeps_the_lake else None)
            for publication in run.publications:
                notify(str(publication))
    return run
