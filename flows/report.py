"""Publishes the report into the lake, as the fleet flow does at its end."""

from peakflow.flows import flow
from peakflow.lake.location import Lake
from peakflow.tasks.report import publish_report


@flow
def report(lake: str | None = None) -> str:
    """Return the page's URL."""
    return publish_report(Lake.named(lake))
