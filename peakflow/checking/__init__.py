"""Finds what went wrong in a lake, since when and why.

    from peakflow.checking import find, group

    findings = find(connection)  # from peakflow.connect(lake), or open_snapshot(lake, checking.VIEWS)
    for line in group(findings):  # worst first
        print(line.is_trouble, line.kind, line.where, line.what, line.since, line.change_pct, line.cause)

Improvements, changes that are over, and acknowledged findings are returned too, but are not `is_trouble`.
Every text may hold names from the data, so escape it before showing it.
"""

from peakflow.checking.findings import Finding, Group, Kind
from peakflow.checking.grouping import group
from peakflow.checking.search import VIEWS, find

__all__ = ["VIEWS", "Finding", "Group", "Kind", "find", "group"]
