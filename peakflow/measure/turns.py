"""Lets the cards of a node work at once where they cannot disturb each other, and by turns where they can."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from enum import IntEnum
from threading import Condition
from typing import NamedTuple

# How long a point may keep other cards waiting, beyond its `duration`. Nearly all points take under a second.
PATIENCE_SECONDS, LATE_PATIENCE_SECONDS = 10.0, 0.5


class Mode(IntEnum):
    """What a piece of work needs of the host, from least to most."""

    UNTIMED = 0
    SHARED = 1  # It stays on its device.
    TOGETHER = 2  # All cards do it at the same moment, and nothing else runs.
    ALONE = 3


class Step(NamedTuple):
    """Cards go through their steps in the order of `position`, so that like work falls into the same time."""

    position: tuple[int, int]
    mode: Mode


class Stopped(Exception):
    """The run has been stopped, so the card's thread must end."""


class Turns:
    def __init__(self, cards: int = 1, allowed: Mode = Mode.ALONE, most_at_once: int | None = None) -> None:
        """Work that needs more of the host than `allowed` waits for `allow`."""
        self.changed = Condition()
        self.allowed, self.most_at_once, self.is_stopped = allowed, most_at_once or cards, False
        self.seats = [Seat(self, number) for number in range(cards)]

    def allow(self, mode: Mode) -> None:
        with self.changing():
            self.allowed = max(self.allowed, mode)

    def stop(self) -> None:
        with self.changing():
            self.is_stopped = True

    @contextmanager
    def changing(self) -> Iterator[None]:
        with self.changed:
            yield
            self.changed.notify_all()


class Seat:
    """One card's place. A card that was busy, broke or stalled is *late*, and from then on all others go first."""

    def __init__(self, turns: Turns, number: int) -> None:
        self._turns, self._number = turns, number
        self._step: Step | None = Step((-1, 0), Mode.UNTIMED)  # None while the card is away
        self._is_working = self._is_waiting = self._is_late = False
        self._offer: float | None = None
        self._meeting: list[float] | None = None
        self.cards_working = 0  # the most that have worked at once since this one's work began

    def take(self, step: Step) -> None:
        """End the last piece of work, and wait until this one may begin."""
        with self._turns.changing():
            self._step, self._is_working = step, False
        with self._turns.changing():
            self._wait_until(lambda: self._may_begin(step))
            self._is_working, self.cards_working = True, 1
            measuring = [seat for seat in self._turns.seats if seat._is_working and seat._mode() > Mode.UNTIMED]
            for seat in measuring:
                seat.cards_working = max(seat.cards_working, len(measuring))

    def leave(self) -> None:
        """Hold up nobody until the next `take`, which will be late."""
        with self._turns.changing():
            self._step, self._is_working, self._is_late = None, False, True

    def is_in_the_way(self, seconds: float) -> bool:
        """Whether work that has overrun by so long should give way, since a card that is not late waits."""
        with self._turns.changed:
            self.require_running()
            is_waited_for = any(seat._is_waiting and not seat._is_late for seat in self._others())
            return is_waited_for and seconds > (LATE_PATIENCE_SECONDS if self._is_late else PATIENCE_SECONDS)

    def meet(self, offer: float) -> list[float]:
        """Wait for the other cards at this step, and return the offers of all."""

        def has_met() -> bool:
            party = [self, *(seat for seat in self._others() if seat._rank() == self._rank())]
            if self._meeting is None and all(seat._offer is not None for seat in party):
                offers = [seat._offer or 0 for seat in party]
                for seat in party:
                    seat._offer, seat._meeting = None, offers
            return self._meeting is not None

        with self._turns.changing():
            self._offer, self._meeting = offer, None
            self._wait_until(has_met)
            return self._meeting or []

    def require_running(self) -> None:
        if self._turns.is_stopped:
            raise Stopped

    def _wait_until(self, is_ready: Callable[[], bool]) -> None:
        self._is_waiting = True
        self._turns.changed.wait_for(lambda: self._turns.is_stopped or is_ready())
        self._is_waiting = False
        self.require_running()

    def _may_begin(self, step: Step) -> bool:
        earlier = [seat._mode() for seat in self._others() if seat._rank() < self._rank()]
        working = [seat for seat in self._others() if seat._is_working]
        if step.mode > self._turns.allowed:
            return False
        if step.mode >= Mode.TOGETHER:
            return not earlier and all(seat._rank() == self._rank() for seat in working)
        has_room = step.mode is Mode.UNTIMED or len(working) < self._turns.most_at_once
        return has_room and all(mode <= Mode.SHARED for mode in (*earlier, *(seat._mode() for seat in working)))

    def _others(self) -> list["Seat"]:
        return [seat for seat in self._turns.seats if seat is not self and seat._step]

    def _mode(self) -> Mode:
        return self._step.mode if self._step else Mode.UNTIMED

    def _rank(self) -> tuple[bool, Step | None, int]:
        return self._is_late, self._step, self._number if self._mode() is Mode.ALONE else 0
