"""Decides whose each result of a job log is, from what the tools, the prefixes and the headings say."""

from collections import defaultdict
from collections.abc import Sequence
from typing import NamedTuple

from peakflow.importers.blocks import Found
from peakflow.importers.headings import is_weak
from peakflow.importers.parsing import Result, Unreadable
from peakflow.importers.words import is_like_host


class Owner(NamedTuple):
    stated: str | None = None
    guess: str | None = None  # which `--machine` overrides
    rank: str | None = None  # if only that tells it from the other tasks of a launcher


def owners(read: Sequence[tuple[Found, Result]]) -> list[Owner]:
    stated = _stated_hosts(read)
    style = _style_of_hosts(read)
    named = defaultdict(set)  # by the tools that name their host, for each writer
    for found, result in read:
        if result.device.machine and not result.is_joint:
            named[found.writer].add(result.device.machine)
    guesses = [
        None if host else found.headings.get(style) if style else _named_by_other_tool(found, named[found.writer])
        for host, (found, _) in zip(stated, read, strict=True)
    ]
    ranks = defaultdict(set)
    for host, guess, (found, _) in zip(stated, guesses, read, strict=True):
        for name in (host or guess, None):  # Results with no name are set apart from those of any other rank.
            ranks[name].add(found.writer.rank)
    return [
        Owner(host, guess, found.writer.rank if len(ranks[host or guess] - {None}) > 1 else None)
        for host, guess, (found, _) in zip(stated, guesses, read, strict=True)
    ]


def _named_by_other_tool(found: Found, hosts: set[str]) -> str | None:
    if len(hosts) > 1:
        first, second, *_ = sorted(hosts)
        cause = f"this output names no host, and the log has several, such as {first} and {second}"
        raise Unreadable(f"{cause}: put a line such as 'Host: {first}' above each one's", found.block.line_in_file(1))
    return next(iter(hosts), None)


def _stated_hosts(read: Sequence[tuple[Found, Result]]) -> list[str | None]:
    """A tool knows its host best, unless it gives one name on several hosts, as it does in containers."""
    prefixes = defaultdict(set)
    for found, result in read:
        prefixes[result.device.machine].add(found.writer.host)
    return [
        (result.device.machine if len(prefixes[result.device.machine] - {None}) < 2 else None)
        or found.writer.host
        or result.device.machine
        for found, result in read
    ]


def _style_of_hosts(read: Sequence[tuple[Found, Result]]) -> str | None:
    """The style of those headings that tell repeats of one point apart. Other headings may name tests, or anything."""
    names: dict[str, dict[object, set[str | None]]] = defaultdict(lambda: defaultdict(set))
    styles = {style for found, _ in read for style in found.headings}
    for found, result in read:
        for style in styles:
            names[style][result.benchmark, *result.axes.items()].add(found.headings.get(style))
    fits = {}
    for style, by_point in names.items():
        used = set().union(*by_point.values())
        if any(len(under - {None}) > 1 for under in by_point.values()) and not (is_weak(style) and None in used):
            fits[style] = all(is_like_host(name) for name in used if name), not is_weak(style), len(used)
    return max(sorted(fits), key=fits.__getitem__, default=None)
