"""What Ctrl-C, SIGTERM and a lost terminal do to a command."""

import os
import signal
import socket
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from threading import Thread

from peakflow.errors import PeakflowError

GRACE_SECONDS = 3


class Interrupted(PeakflowError):
    def __init__(self, number: int) -> None:
        super().__init__(f"stopped by {signal.Signals(number).name}")
        self.exit_status = 128 + number


def stop_signals() -> list[signal.Signals]:
    """One that is ignored, as under nohup, stays so."""
    return [n for n in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP) if signal.getsignal(n) != signal.SIG_IGN]


def end_at_once_on_ctrl_c() -> None:
    """As on SIGTERM. Children die with us and files appear whole, so there is nothing to clean up."""
    if signal.getsignal(signal.SIGINT) is signal.default_int_handler:
        signal.signal(signal.SIGINT, signal.SIG_DFL)


@contextmanager
def _handling_stops(handler: Callable[[int, object], None]) -> Iterator[None]:
    before = {number: signal.signal(number, handler) for number in stop_signals()}
    try:
        yield
    finally:
        for number, earlier in before.items():
            signal.signal(number, earlier)


@contextmanager
def removing_on_signals(draft: Path) -> Iterator[None]:
    """A signal removes the draft and ends the command. A thread does it, as a handler would wait for DuckDB's query."""
    reader, writer = socket.socketpair()
    writer.setblocking(False)

    def watch() -> None:
        with reader:
            if number := reader.recv(1):
                try:
                    draft.unlink()
                finally:
                    os._exit(128 + number[0])

    watcher = Thread(target=watch)
    watcher.start()
    earlier_writer = signal.set_wakeup_fd(writer.fileno())
    try:
        with _handling_stops(lambda *_: None):
            yield
    finally:
        signal.set_wakeup_fd(earlier_writer)
        writer.close()
        watcher.join()


@contextmanager
def unwinding_on_signals() -> Iterator[None]:
    """A signal unwinds the block, so that a flow can publish and report its end. `Interrupted` then comes out."""
    received: list[int] = []

    def unwind(number: int, _: object) -> None:
        received.append(number)
        # The exception may be lost in a finalizer, or the unwinding may wait for a dead server: so keep raising.
        sys.unraisablehook = lambda _: None
        signal.signal(signal.SIGALRM, unwind)
        signal.alarm(GRACE_SECONDS)
        raise KeyboardInterrupt

    with _handling_stops(unwind):
        try:
            yield
        finally:
            signal.alarm(0)
            if received:
                raise Interrupted(received[0])
