"""Text from a lake, made short and safe to show."""

import os
import re
from collections.abc import Mapping
from pathlib import Path

from peakflow.units import format_size

# How a label spells the common values of an axis. The usual one needs no word.
_WORDS = {
    "access": {"direct": "", "mapped": "mapped"},
    "blocking": {"false": "", "true": "blocking"},
    "order": {"column": "", "row": "row-major"},
    "library": {"builtin": "", "cublas": "cublas", "clblast": "clblast"},
    "instruction": {"fastest": ""},
    "trans_a": {"n": ""},
    "trans_b": {"n": ""},
    "alpha": {"1": ""},
    "beta": {"0": ""},
    "offset_a": {"0": ""},
    "offset_b": {"0": ""},
    "offset_c": {"0": ""},
}


def describe_point(benchmark: str, params: Mapping[str, str]) -> str:
    """A short label, such as `transfer.h2d pinned 256MiB`."""
    axes = dict(params)
    words = [axes.pop(name) for name in ("precision", "dtype", "memory") if name in axes]
    words += [spelling[axes.pop(name)] for name, spelling in _WORDS.items() if axes.get(name) in spelling]
    if re.fullmatch(r"0|[1-9][0-9]{0,19}", axes.get("size", "")):
        size = axes.pop("size")
        in_bytes = benchmark.startswith(("memory.", "transfer.", "babelstream.", "nccl."))
        words.append(format_size(int(size)) if in_bytes else f"size={size}")
    if axes.keys() >= {"m", "n", "k"}:
        shape = [axes.pop(name) for name in ("m", "n", "k")]
        words.append("x".join(shape))
        if axes.keys() >= {"lda", "ldb", "ldc"}:
            leading = [axes.pop(name) for name in ("lda", "ldb", "ldc")]
            if len({*shape, *leading}) > 1:
                words.append("ld=" + (leading[0] if len(set(leading)) == 1 else ",".join(leading)))
    words += [f"{name}={value}" for name, value in sorted(axes.items())]
    return " ".join(word for word in (benchmark, *words) if word)


def as_text(name: str | Path) -> str:
    """A file's name or an argument may hold bytes that are not UTF-8, which DuckDB and Parquet refuse."""
    return os.fsencode(name).decode(errors="backslashreplace")


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'s' * (count != 1)}"


def printable(text: str, keep: str = "") -> str:
    """Text with its control characters spelt out, so that a terminal shows them and does not obey them."""
    if text.isprintable():
        return text
    return "".join(c if c.isprintable() or c in keep else repr(c)[1:-1] for c in text)
