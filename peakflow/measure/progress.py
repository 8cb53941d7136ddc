"""How a caller follows a run. A flow's parameters are plain values, so the listener travels by context."""

from contextvars import ContextVar

from peakflow.lake.schema import Row


class Listener:
    """Called between timed regions, never during one."""

    def on_notice(self, text: str) -> None: ...

    def on_plan(self, rows: list[Row]) -> None:
        """The run keeps this list up to date. A row has no status until it is measured."""

    def on_row(self) -> None: ...


listener: ContextVar[Listener] = ContextVar("listener", default=Listener())  # noqa: B039
