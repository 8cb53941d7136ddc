import signal
import time
from contextlib import suppress
from queue import SimpleQueue

import pytest

from peakflow.system import signals


def test_an_ignored_signal_stays_ignored_and_the_handlers_come_back():
    received, earlier = SimpleQueue(), signal.signal(signal.SIGHUP, signal.SIG_IGN)
    before = signal.getsignal(signal.SIGTERM)
    try:
        with signals.on_stop(received.put):
            signal.raise_signal(signal.SIGHUP)
            signal.raise_signal(signal.SIGTERM)
            assert received.get(timeout=60) == signal.SIGTERM
    finally:
        signal.signal(signal.SIGHUP, earlier)
    assert signal.getsignal(signal.SIGTERM) == before


def test_a_block_that_goes_on_after_a_signal_is_interrupted_again(monkeypatch):
    monkeypatch.setattr(signals, "REPEAT_SECONDS", 0.2)
    monkeypatch.setattr("sys.unraisablehook", signals.sys.unraisablehook)  # so that it is restored
    with pytest.raises(signals.Interrupted, match="SIGTERM") as raised, signals.interruptible():
        with suppress(KeyboardInterrupt):
            signal.raise_signal(signal.SIGTERM)
        time.sleep(60)
    assert isinstance(raised.value.__context__, KeyboardInterrupt)
