"""Finds what went wrong in a lake, since when and why: `group(find(peakflow.connect(lake)))`.

Improvements, changes that are over, and acknowledged findings are returned too, but are not `is_trouble`.
Every text may hold names from the data, so escape it before showing it.
"""

from peakflow.checking.findings import Finding, Group, Kind
from peakflow.checking.grouping import group
from peakflow.checking.search import VIEWS, find

__all__ = ["VIEWS", "Finding", "Group", "Kind", "find", "group"]
