"""What peakflow asks of a card. This class stands for one that tells nothing, and each vendor's fills in the rest."""

from peakflow.lake.schema import Row

Counters = dict[str, float]  # by the columns of the view `counters`. What a card lacks is left out.


class Sensors:
    def jobs(self) -> int | None:
        """How many processes compute here, ours included."""
        return None

    def utilization(self) -> int | None:
        return None

    def free_bytes(self) -> int | None:
        return None

    def load(self) -> Row:
        """The columns of a trace."""
        return {}

    def everything(self) -> Row:
        """The present state, as columns of a row."""
        return {}

    def counters(self) -> Counters:
        return {}

    def listen(self) -> None:
        """Begin to collect the errors that the driver reports only as they happen."""

    def xids(self) -> list[int] | None:
        """Their numbers, since `listen`."""
        return None
