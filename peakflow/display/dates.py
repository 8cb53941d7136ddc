"""Dates as people type them."""

from datetime import UTC, date, datetime, time

from peakflow.errors import UsageError


def parse_moment(option: str, given: str | date, time_of_day: time) -> datetime:
    """In UTC unless it has a zone. A bare date means `time_of_day`."""
    text = str(given)
    try:
        try:
            moment = datetime.combine(date.fromisoformat(text), time_of_day)
        except ValueError:
            moment = datetime.fromisoformat(text)
        return moment.replace(tzinfo=moment.tzinfo or UTC).astimezone(UTC)
    except (ValueError, OverflowError):
        raise UsageError(f"{option} {text!r} is no date: write 2027-01-31, or 2027-01-31T14:00+01:00") from None
