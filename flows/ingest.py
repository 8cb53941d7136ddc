"""Publishes what runs have left in this node's spool: after a kill, or while their lake was away."""

from prefect import flow

from peakflow.lake.publish import require_published
from peakflow.tasks.lake import ingest_spools


@flow(name="ingest", persist_result=False)
def ingest() -> int:
    """Return the number of rows published."""
    publications = ingest_spools()
    require_published(publications)
    return sum(publication.rows for publication in publications)
