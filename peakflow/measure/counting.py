"""Reads each card's error counters as a run begins and as it ends. That takes nothing of a card, so it may be busy."""

import math
import time
from collections.abc import Callable, Mapping
from contextlib import suppress
from threading import Event, Lock, Thread

from peakflow.backends.info import Board
from peakflow.devices.telemetry import sensors_at
from peakflow.devices.telemetry.sensors import Counters, Sensors
from peakflow.lake.schema import COUNTER_STATES, Row
from peakflow.system.isolation import Child, ChildError

_FIRST_SECONDS = 30.0  # A driver may have to wake its cards.
_LAST_SECONDS = 4.0

Record = Callable[[str, Row], None]  # gets a PCI address and columns


class Counting:
    """Each card has a thread in one child, so a card that does not answer costs only its own counters."""

    def __init__(self, cards: Mapping[str, Board], record: Record) -> None:
        """`cards` are by PCI address."""
        self._record: Record | None = record
        self._recording, self._is_over = Lock(), Event()
        self._thread = Thread(target=self._count, args=[cards], daemon=True)
        if cards:
            self._thread.start()

    def stop(self, seconds: float = math.inf) -> None:
        self._is_over.set()
        if self._record and self._thread.is_alive():
            self._thread.join(min(seconds, _LAST_SECONDS + 1))
        with self._recording:
            self._record = None

    def _count(self, cards: Mapping[str, Board]) -> None:
        with suppress(ChildError), Child({}, seconds_to_end=1) as child:
            child.call(_begin, cards, seconds=_FIRST_SECONDS)
            self._keep(child.call(_collect, False, seconds=_FIRST_SECONDS))
            self._is_over.wait()
            self._keep(child.call(_collect, True, seconds=_FIRST_SECONDS))

    def _keep(self, found: Mapping[str, Row]) -> None:
        with self._recording:
            for address, columns in found.items():
                if self._record and (columns["counters"] or columns.get("xids")):
                    self._record(address, columns)


class _Card(Thread):
    """In the child."""

    def __init__(self, address: str, board: Board) -> None:
        super().__init__(daemon=True)
        self._place, self.columns = (address, board), Row()
        self.has_begun, self.must_end, self.has_ended = Event(), Event(), Event()

    def run(self) -> None:
        try:
            self._follow(sensors_at(*self._place))
        finally:
            self.has_begun.set()
            self.has_ended.set()

    def _follow(self, sensors: Sensors) -> None:
        sensors.listen()
        began, first = time.monotonic(), sensors.counters()
        self.columns = {"counters": first, "counted_s": 0.0}
        self.has_begun.set()
        self.must_end.wait()
        self.columns = self.columns | {"xids": sensors.xids()}  # first, since a card that has one may hang the rest
        last, seconds = sensors.counters(), time.monotonic() - began
        self.columns = self.columns | {
            "counters": first | last,
            "counted_s": seconds,
            "counters_added": _added(first, last),
        }


def _added(first: Counters, last: Counters) -> Counters:
    return {
        name: last[name] - first[name]
        for name in last
        if name not in COUNTER_STATES and last[name] > first.get(name, last[name])
    }


_cards: dict[str, _Card] = {}


def _begin(cards: Mapping[str, Board]) -> None:
    for address, board in cards.items():
        _cards[address] = _Card(address, board)
        _cards[address].start()


def _collect(is_end: bool) -> dict[str, Row]:
    end = time.monotonic() + _LAST_SECONDS
    for card in _cards.values() if is_end else ():
        card.must_end.set()
    for card in _cards.values():
        (card.has_ended if is_end else card.has_begun).wait(end - time.monotonic())
    return {address: card.columns for address, card in _cards.items() if card.columns}
