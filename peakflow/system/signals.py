"""What Ctrl-C, SIGTERM and a lost terminal do. Outside `on_stop` they end a command at once."""

import signal
import socket
import sys
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from threading import Event, Thread, get_ident

from peakflow.errors import PeakflowError

REPEAT_SECONDS = 3


class Interrupted(PeakflowError):
    def __init__(self, number: int) -> None:
        super().__init__(f"stopped by {signal.Signals(number).name}")
        self.exit_status = 128 + number


@contextmanager
def on_stop(action: Callable[[int], object], handler: Callable[..., None] = lambda *_: None) -> Iterator[None]:
    """The first stop signal calls `action` with its number. A signal that is ignored, as under nohup, stays so.

    `action` runs in a thread, since Python's `handler` has to wait for native code, such as a DuckDB query.
    """
    numbers = [n for n in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP) if signal.getsignal(n) != signal.SIG_IGN]
    reader, writer = socket.socketpair()
    writer.setblocking(False)

    def watch() -> None:
        while received := reader.recv(1):
            if received[0] in numbers:
                action(received[0])
                return

    watcher = Thread(target=watch, daemon=True)
    watcher.start()
    earlier_writer = signal.set_wakeup_fd(writer.fileno())
    with reader, ExitStack() as stack:
        for number in numbers:
            stack.callback(signal.signal, number, signal.signal(number, handler))
        stack.callback(watcher.join)
        stack.enter_context(writer)
        stack.callback(signal.set_wakeup_fd, earlier_writer)
        yield


@contextmanager
def interruptible() -> Iterator[None]:
    """A stop signal raises in the block, so that a flow can publish and report its end. `Interrupted` comes out."""
    received, has_ended, main_thread = list[int](), Event(), get_ident()

    def interrupt(*_: object) -> None:
        sys.unraisablehook = lambda _: None  # or Python would print an exception that is lost in a finalizer
        raise KeyboardInterrupt

    def repeat(number: int) -> None:
        """The exception may be lost in a finalizer, or the block may go on to wait for a dead server."""
        received.append(number)
        while not has_ended.wait(REPEAT_SECONDS):
            signal.pthread_kill(main_thread, number)

    try:
        with on_stop(repeat, interrupt), ExitStack() as stack:
            stack.callback(has_ended.set)
            yield
    finally:
        if received:
            raise Interrupted(received[0])
