"""Writes to standard output and standard error."""

import io
import os
import sys
from collections.abc import Iterable, Sequence

from peakflow.display.labels import printable
from peakflow.display.tables import Format, Rows, format_rows


def print_rows(columns: Sequence[str], rows: Rows, format: Format) -> None:
    print_lines(format_rows(columns, rows, format))


def print_lines(lines: Iterable[str]) -> None:
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="replace")
    try:
        for line in lines:
            sys.stdout.write(line + "\n")
        sys.stdout.flush()
    except OSError as error:
        # Without this, Python complains when it flushes at exit.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        if not isinstance(error, BrokenPipeError):  # which only means that the reader has seen enough
            error.filename = error.filename or "standard output"
            raise


def notify(text: str) -> None:
    print(f"peakflow: {printable(text, keep=chr(10))}", file=sys.stderr)
