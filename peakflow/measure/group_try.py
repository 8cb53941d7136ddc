"""The one try that a group of points gets in rotation. What it leaves open is measured point by point."""

from collections.abc import Callable, Sequence
from typing import Any

from peakflow.lake.schema import Row, Status
from peakflow.measure import child
from peakflow.system.isolation import ChildError, ChildStopped

_SECONDS_FOR_A_POINT = 0.15  # beyond the deadline
TIMED = (Status.OK, Status.IMPLAUSIBLE)
_FAULTS = (Status.FAILED, Status.TIMEOUT, Status.WRONG)

Call = Callable[..., Any]  # takes the seconds allowed beyond a point's deadline, a function and its arguments


class GroupTry:
    """Outcomes are kept by the place of their job among those of its device."""

    def __init__(self, jobs: Sequence[child.Job] = (), first: int = 0) -> None:
        self._jobs, self.places = jobs, range(first, first + len(jobs))
        self.outcomes: dict[int, Row] = {}
        self._unexplained: Row | None = None
        self.has_lost_child = False

    def run(self, call: Call) -> None:
        """Each check is a call of its own, so that one that breaks the child loses no verdict before it."""
        checking = None
        try:
            rows = call(_SECONDS_FOR_A_POINT * len(self._jobs), child.sample_group, self._jobs)
            self.outcomes = {place: row for place, row in zip(self.places, rows, strict=True) if "status" in row}
            for checking in self.places:
                if checking not in self.outcomes:
                    self.outcomes[checking] = call(0, child.check_next)
            call(0, child.check_next)  # frees the group's memory
        except ChildError as error:
            self.has_lost_child = True
            failure = {"status": error.status, "reason": str(error)}
            if isinstance(error, ChildStopped):
                self.outcomes.setdefault(self.places[0] if checking is None else checking, failure)
            elif checking is not None and checking not in self.outcomes:
                self.outcomes[checking] = failure
            else:
                others = f"in this point or one of {len(self._jobs) - 1} that were sampled with it"
                self._unexplained = failure | {"reason": f"{error}, {others}"}
        if any(row["status"] == Status.DISTURBED for row in self.outcomes.values()):
            self.forget_times()

    def forget_times(self) -> None:
        """What upsets one point's time upsets that of all."""
        doubted = (*TIMED, Status.DISTURBED)
        self.outcomes = {place: row for place, row in self.outcomes.items() if row["status"] not in doubted}

    def final(self, place: int, outcome: Row) -> Row:
        """A fault of the group that no point has shown by itself goes to the last, so that it is not hidden."""
        outcome = self.outcomes.get(place, outcome)
        if outcome["status"] in _FAULTS:
            self._unexplained = None
        if self._unexplained and place == self.places[-1]:
            return {"cards_working": 1} | self._unexplained
        return outcome
