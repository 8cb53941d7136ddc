"""Publishes what runs have left in this node's spool, and imports what people have left in a drop folder."""

from typing import Any

from prefect.client.schemas.objects import State

from peakflow.flows import flow
from peakflow.lake.location import Lake
from peakflow.lake.publish import require_published
from peakflow.tasks.deployed import skip_if_missed
from peakflow.tasks.lake import import_folder, ingest_spools


@flow
def ingest(drop_folder: str | None = None, lake: str | None = None) -> int | State[Any]:
    """Return the number of rows added. `lake` is for the drop folder, since each spool names its own."""
    if skipped := skip_if_missed():
        return skipped
    publications = ingest_spools()
    imported = import_folder(drop_folder, Lake.named(lake)) if drop_folder else 0
    require_published(publications)
    return imported + sum(publication.rows for publication in publications)
