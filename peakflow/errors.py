"""Errors whose message is written for the user."""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from difflib import get_close_matches
from typing import Any

_MOST_LISTED = 60


class PeakflowError(Exception):
    """The request was correct, but could not be met."""

    exit_status = 1


class UsageError(PeakflowError):
    """The request itself is wrong."""

    exit_status = 2


class IncompleteRun(PeakflowError):
    """`peakflow.run` found too few GPUs, or could not publish its rows. `frame` has what it measured."""

    def __init__(self, message: str, frame: Any = None) -> None:
        super().__init__(message)
        self.frame = frame


@contextmanager
def explained(what: str, *others: type[Exception]) -> Iterator[None]:
    """An OSError inside, or one of the other kinds, becomes a message that starts with `what`."""
    kinds: tuple[type[Exception], ...] = (OSError, *others)
    try:
        yield
    except kinds as error:
        raise PeakflowError(f"{what}: {error}") from error


def first_line(message: object) -> str:
    return str(message or "").strip().partition("\n")[0]


def suggest(word: str, valid: Iterable[str]) -> str:
    """The end of a message about an unknown word: the nearest valid one, or else the first few dozen."""
    words = list(valid)
    if nearest := get_close_matches(word.lower(), words, n=1, cutoff=0.5):
        return f"did you mean {nearest[0]!r}?"
    rest = f" and {len(words) - _MOST_LISTED:,} more" if len(words) > _MOST_LISTED else ""
    return f"choose from {', '.join(words[:_MOST_LISTED])}{rest}"
