"""For commands that wait for the machine's lock and show no run."""

from peakflow.cli.output import notify
from peakflow.measure import progress


class _Notices(progress.Listener):
    def on_notice(self, text: str) -> None:
        notify(text)


def announce_waits() -> None:
    progress.listener.set(_Notices())
