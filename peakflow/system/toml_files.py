"""Reads the TOML files that people write, and says where a mistake is."""

import re
import tomllib
from pathlib import Path
from typing import Any

from peakflow.errors import UsageError, suggest
from peakflow.units import MIB

MAX_FILE_BYTES = MIB
# The parser's memory grows with the square of a key's parts, and by a kilobyte for each table.
MAX_KEY_PARTS, MAX_TABLES = 16, 50_000

_TEXT_OR_COMMENT = re.compile(
    r'''"""(?:[^"\\]++|\\.|"(?!""))*+"{0,5}|"(?:[^"\\\n]++|\\.)*+"?|'''
    r"""'''(?:[^']++|'(?!''))*+'{0,5}|'[^'\n]*+'?|#[^\n]*+""",
    re.DOTALL,
)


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
    _refuse_costly(text, name)
    try:
        document = tomllib.loads(text)
        repr(document)  # Messages quote values, and Python refuses to print a number of thousands of digits.
        return document
    except (ValueError, RecursionError) as error:
        raise UsageError(f"{name}: {error}{_odd_character(text, str(error))}") from None


def known_keys(table: dict[str, Any], valid: list[str], place: str) -> dict[str, Any]:
    """The table with its keys in lower case."""
    known = {}
    for key, value in table.items():
        name = key.strip().lower()
        if name not in valid:
            raise UsageError(f"{place}: unknown key {key[:80]!r}; {suggest(key[:80], valid)}")
        if name in known:
            raise UsageError(f"{place}: the key {name!r} is given twice")
        known[name] = value
    return known


def as_list(given: object, place: str) -> list[object]:
    if given == []:
        raise UsageError(f"{place}: the list is empty")
    return given if isinstance(given, list) else [given]


def _refuse_costly(text: str, name: str) -> None:
    bare = _TEXT_OR_COMMENT.sub(lambda found: "\n" * found[0].count("\n"), text)
    tables = 0
    for number, line in enumerate(bare.split("\n"), start=1):
        # Each piece is a key or a value. A value has at most one dot, and no `=` after it.
        pieces = re.findall(r"[^=,[\]{}]+=?", line)
        if any(piece.count(".") >= MAX_KEY_PARTS for piece in pieces):
            raise UsageError(f"{name}: a key may have at most {MAX_KEY_PARTS} parts (at line {number})")
        is_header = line.lstrip().startswith("[")
        tables += is_header + line.count("{") + sum(one.count(".") for one in pieces if is_header or one.endswith("="))
        if tables > MAX_TABLES:
            raise UsageError(f"{name}: the file may have at most {MAX_TABLES:,} tables")


def _odd_character(text: str, message: str) -> str:
    """The character at a syntax error, if it may be hard to see. Its line may hold a secret, and is not repeated."""
    if not (place := re.search(r"at line (\d+), column (\d+)\)$", message)):
        return ""
    found = text.split("\n")[int(place[1]) - 1][int(place[2]) - 1 :][:1].strip("\r")
    return "" if found.isascii() and found.isprintable() else f", at the character {found!r}"
