"""Dates as people type them."""

import re
from datetime import UTC, date, datetime, time, timedelta

from peakflow.errors import UsageError


def parse_moment(option: str, given: str | date, time_of_day: time) -> datetime:
    """In UTC unless it has a zone. A bare date means `time_of_day`, and `7d` seven days ago."""
    text = str(given)
    try:
        if ago := re.fullmatch(r"([0-9]{1,9}) ?([hdw])", text.strip().lower()):
            return datetime.now(UTC) - timedelta(hours=int(ago[1]) * {"h": 1, "d": 24, "w": 7 * 24}[ago[2]])
        try:
            moment = datetime.combine(date.fromisoformat(text), time_of_day)
        except ValueError:
            moment = datetime.fromisoformat(text)
        return moment.replace(tzinfo=moment.tzinfo or UTC).astimezone(UTC)
    except (ValueError, OverflowError):
        raise UsageError(
            f"{option} {text!r} is no date: write 2027-01-31, 2027-01-31T14:00+01:00, or 7d for 7 days ago"
        ) from None
