"""How a caller follows a run. A flow's parameters are plain values, so the listener travels by context."""

from contextvars import ContextVar

from peakflow.lake.publish import Publication
from peakflow.lake.schema import Row


class Listener:
    """Called between timed regions, never during one."""

    def on_notice(self, text: str) -> None: ...

    def on_plan(self, rows: list[Row]) -> None:
        """The run keeps this list up to date. A row has no status until it is measured."""

    def on_row(self) -> None: ...

    def on_published(self, publications: list[Publication]) -> None:
        """What became of the node's spools, those of earlier runs too."""


listener: ContextVar[Listener] = ContextVar("listener", default=Listener())  # noqa: B039
