"""Whether something that reported regularly is overdue."""

from collections.abc import Sequence
from datetime import datetime, timedelta
from itertools import pairwise
from statistics import median_low

_RECENT_GAPS = 28
_LEAST_IRREGULAR_GAPS = 14


def overdue_period(times: Sequence[datetime], now: datetime, least_reports: int) -> timedelta | None:
    """The period of reports at these ascending times, if they have been silent for too long."""
    gaps = sorted(later - earlier for earlier, later in pairwise(times[-_RECENT_GAPS - 1 :]))
    if len(times) < max(least_reports, 3):
        return None
    period = median_low(gaps)
    if sum(abs(gap - period) <= period / 8 for gap in gaps) < 0.6 * len(gaps):
        # Runs started by hand keep no period, so it takes many of them and a long silence.
        return period if len(gaps) >= _LEAST_IRREGULAR_GAPS and now - times[-1] > 3 * gaps[-1] else None
    # A pause that has happened twice, such as a weekend, is part of the schedule.
    return period if now - times[-1] > gaps[-2] + period else None
