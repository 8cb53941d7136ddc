"""`peakflow ingest`."""

from peakflow.display.terminal import notify


def ingest() -> None:
    """Publish the runs that wait in this node's spool.

    Each goes to the lake that it was meant for.
    """
    # The work of the `ingest` flow, without the seconds that starting Prefect would add.
    from peakflow.lake.publish import publish_spools, require_published
    from peakflow.measure.lock import machine_lock

    publications = publish_spools(packing=machine_lock)
    for publication in publications:
        if not publication.error:
            notify(str(publication))
    require_published(publications)
    if not publications:
        notify("no finished run is waiting")
