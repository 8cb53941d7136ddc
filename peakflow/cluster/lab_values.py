"""Checks single values of a lab file. Each function raises UsageError, and the caller adds the place."""

import re
from datetime import datetime
from functools import cache
from itertools import islice, product
from zoneinfo import available_timezones

from cronsim import CronSim, CronSimError

from peakflow.errors import UsageError, suggest

MAX_NODES, MAX_DEADLINE_MINUTES = 5_000, 7 * 24 * 60
_OUR_OPTIONS = (
    "array", "clusters", "comment", "gpus-per-node", "gpus-per-socket", "gpus-per-task", "gres", "nodefile", "nodelist",
    "nodes", "test-only", "wait", "wrap",
)  # fmt: skip
_RANGE = "[0-9]{1,9}(?:-[0-9]{1,9})?"
_BRACKETS = re.compile(rf"\[({_RANGE}(?:, ?{_RANGE})*)\]")


def expanded(item: str) -> list[str]:
    """The names in a list as Slurm prints it, such as `gpu[01-04,07],big1`."""
    names: list[str] = []
    for pattern in re.split(r", ?(?![^\[]*\])", item):
        parts = [_numbers(part, item) if at % 2 else [part] for at, part in enumerate(_BRACKETS.split(pattern))]
        names += map("".join, islice(product(*parts), MAX_NODES + 1 - len(names)))
    return names


def _numbers(ranges: str, item: str) -> list[str]:
    numbers: list[str] = []
    for first, last in re.findall(r"(\d+)(?:-(\d+))?", ranges):
        if not 0 <= int(last or first) - int(first) < MAX_NODES - len(numbers):
            raise UsageError(f"the range in {item!r} must rise, over at most {MAX_NODES:,} nodes")
        numbers += (f"{number:0{len(first)}}" for number in range(int(first), int(last or first) + 1))
    return numbers


def read_words(value: object) -> str:
    if not isinstance(value, str) or not value.strip():
        # The value is not repeated, since it may be a list or table with a secret address.
        raise UsageError("expected one text in quotes, which is not empty")
    return value.strip()


def read_line(value: object) -> str:
    if not (text := read_words(value)).isprintable():
        raise UsageError("expected one line of text")
    return text


def read_devices(value: object) -> tuple[str, ...]:
    return tuple(
        str(one) if type(one) is int else read_line(one) for one in (value if isinstance(value, list) else [value])
    )


def read_options(value: object) -> tuple[str, ...]:
    options = tuple(map(read_line, value if isinstance(value, list) else [value]))
    for option in options:
        if not (match := re.fullmatch(r"--([a-z][a-z-]*)(=.*)?", option)):
            raise UsageError(
                f'write each option of sbatch in its long form, such as "--constraint=h100", not {option!r}'
            )
        if any(name.startswith(match[1]) for name in _OUR_OPTIONS):  # sbatch takes the start of a name too.
            raise UsageError(f"--{match[1]} would keep peakflow from following its jobs")
    return options


def read_flag(value: object) -> bool:
    if not isinstance(value, bool):
        raise UsageError(f"expected true or false, without quotes, not {value!r}")
    return value


def read_schedule(value: object) -> str | None:
    text = " ".join(read_words(value).lower().split())
    if text == "never":
        return None
    try:
        if len(text.split()) != 5:
            raise CronSimError("It needs five fields")
        if next(CronSim(text, datetime.now()), None) is None:
            raise CronSimError("That day never comes")
    except (CronSimError, ValueError) as error:
        raise UsageError(
            f'{value!r} is no cron schedule ({str(error).lower()}). "0 2 * * *" is 02:00 each day; "never" is none'
        ) from None
    return text


@cache
def _zones() -> dict[str, str]:
    return {zone.lower(): zone for zone in sorted(available_timezones() - {"localtime"})}


def read_timezone(value: object) -> str:
    text = read_words(value)
    zones = _zones()
    if text.lower() not in zones:
        cities = (zone for zone in zones.values() if zone.lower().endswith(f"/{text.lower().replace(' ', '_')}"))
        hint = suggest(next(cities, text), zones.values())
        # All zones would be too long a list.
        raise UsageError(f"unknown time zone {text!r}; {hint if hint.endswith('?') else 'name one like Europe/Berlin'}")
    return zones[text.lower()]


def read_gpus(value: object) -> int:
    if type(value) is not int or value < 0:
        raise UsageError(f"expected a whole number from 0, without quotes, not {value!r}")
    return value


def read_block(value: object) -> str:
    if not re.fullmatch(r"[a-z0-9-]+/[a-z0-9-]+", text := read_words(value)):
        # The text is not repeated, since it may be a webhook's secret address.
        raise UsageError('expected the type and name of a Prefect block, such as "slack-webhook/gpu-lab"')
    return text


def read_deadline(value: object) -> float:
    if isinstance(value, bool) or not isinstance(value, int | float) or not 0 < value <= MAX_DEADLINE_MINUTES:
        raise UsageError(f"expected a number above 0 and up to {MAX_DEADLINE_MINUTES:,}, without quotes, not {value!r}")
    return value
