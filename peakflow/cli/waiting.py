"""Tells the terminal why a command waits."""

from peakflow.display.terminal import notify
from peakflow.measure import progress


class Notices(progress.Listener):
    def on_notice(self, text: str) -> None:
        notify(text)


def announce_waits() -> None:
    progress.listener.set(Notices())
