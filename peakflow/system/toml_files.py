"""Reads the TOML files that people write, and says where a mistake is."""

import re
import tomllib
from pathlib import Path
from typing import Any

from peakflow.errors import UsageError, suggest
from peakflow.units import MIB

MAX_FILE_BYTES = MIB


def read_text(path: Path, name: str, if_missing: str) -> str:
    try:
        with path.open("rb") as file:
            content = file.read(MAX_FILE_BYTES + 1)
        if len(content) > MAX_FILE_BYTES:
            raise UsageError(f"{name}: the file may have at most {MAX_FILE_BYTES:,} bytes")
        return content.decode("utf-8-sig")
    except FileNotFoundError:
        raise UsageError(if_missing) from None
    except UnicodeDecodeError as error:
        raise UsageError(f"{name}: save the file as UTF-8 ({error})") from None
    except OSError as error:
        raise UsageError(f"{name}: {error.strerror}") from None
    except ValueError as error:
        raise UsageError(f"{name}: {error}") from None


def parse(text: str, name: str) -> dict[str, Any]:
    try:
        document = tomllib.loads(text)
        repr(document)  # Messages quote values, and Python refuses to print a number of thousands of digits.
        return document
    except (ValueError, RecursionError) as error:
        raise UsageError(f"{name}: {error}{_quoted_line(text, str(error))}") from None


def known_keys(table: dict[str, Any], valid: list[str], place: str) -> dict[str, Any]:
    """The table with its keys in lower case."""
    known = {}
    for key, value in table.items():
        name = key.strip().lower()
        if name not in valid:
            raise UsageError(f"{place}: unknown key {key!r}; {suggest(key, valid)}")
        if name in known:
            raise UsageError(f"{place}: the key {name!r} is given twice")
        known[name] = value
    return known


def as_list(given: object, place: str) -> list[object]:
    if given == []:
        raise UsageError(f"{place}: the list is empty")
    return given if isinstance(given, list) else [given]


def _quoted_line(text: str, message: str) -> str:
    """The line that a syntax error names, with invisible characters spelt out."""
    place = re.search(r"at line (\d+), column \d+\)$", message)
    lines = re.split(r"\r?\n", text)
    return f" in {lines[int(place[1]) - 1][:80]!r}" if place else ""
