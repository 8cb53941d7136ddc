"""Publishing rows, and showing them in Prefect's UI."""

from contextlib import nullcontext
from pathlib import Path

from prefect import get_run_logger, task
from prefect.artifacts import create_table_artifact
from prefect.cache_policies import NO_CACHE

from peakflow.errors import PeakflowError
from peakflow.lake.location import Lake
from peakflow.lake.publish import Publication, publish_spools
from peakflow.lake.schema import Row
from peakflow.measure.lock import machine_lock
from peakflow.measure.run import Run
from peakflow.tasks.deployed import tell

_SHOWN = (
    "benchmark",
    "value",
    "unit",
    "status",
    "backend",
    "params",
    "reason",
    "device",
)  # The UI shows the first few.


@task(name="ingest", cache_policy=NO_CACHE)
def ingest_spools(has_lock: bool = False) -> list[Publication]:
    publications = publish_spools(packing=nullcontext if has_lock else lambda: machine_lock(tell))
    for publication in publications:
        (get_run_logger().error if publication.error else get_run_logger().info)("%s", publication)
    return publications


@task(name="import", cache_policy=NO_CACHE)
def import_folder(folder: str, lake: Lake) -> int:
    """Fails, after importing the rest, if a file cannot be read."""
    from peakflow.importers.importing import import_paths  # Slow to load, and a sweep does without it.

    outcome = import_paths([Path(folder).expanduser()], lake, tell=tell, is_watched=True)
    for line in (*outcome.notes, outcome):
        get_run_logger().info("%s", line)
    if outcome.errors:
        raise PeakflowError("\n".join(outcome.errors))
    return outcome.rows


# No retries: Prefect's client has its own, and a lost server would be waited for several times over.
@task(name="table", cache_policy=NO_CACHE)
def leave_table(run: Run) -> None:
    numbers = {card.device_id: card.index for card in run.cards}
    table = [_shown(row, numbers.get(row["device_id"])) for row in run.results()]
    create_table_artifact(table, key="sweep", description=f"Run {run.run_id}")


def _shown(row: Row, card: int | None) -> Row:
    """Equal cards differ by their number and address."""
    shown: Row = {"card": " ".join(str(part) for part in (card, row["pci_address"]) if part is not None)}
    shown |= {name: row.get(name) for name in _SHOWN}
    shown["params"] = " ".join(f"{name}={setting}" for name, setting in row["params"].items())
    return shown | {"value": row.get("value") and float(f"{row['value']:.5g}")}
