"""The JSON of clpeak 2."""

import re

from peakflow.importers.formats import clpeak
from peakflow.importers.parsing import Log, member, parse_json

_FIELDS = ("backend", "platform", "device", "driver", "test", "metric", "unit", "status", "value", "reason")


def recognises(text: str) -> bool:
    return text.lstrip().startswith("{") and '"clpeak_version"' in text


def read(text: str) -> Log:
    # C++ streams print these bare, which JSON does not allow.
    document = parse_json(re.sub(r'("value": ?)(-?(?:inf|nan))\b', r'\1"\2"', text))
    clpeak.require_format_2(member(document, "format_version", str))
    units = {
        (member(about, "backend", str), member(about, "device", str)): member(fact, "v", str)
        for about in member(document, "devices", list, [])
        for fact in member(about, "props", list, [])
        if member(fact, "k", str) in ("Compute units", "SMs")
    }
    entries = [{name: member(entry, name, str, "") for name in _FIELDS} for entry in member(document, "entries", list)]
    for entry in entries:
        entry["compute_units"] = units.get((entry["backend"], entry["device"]), "")
    version = member(document, "clpeak_version", str)
    return clpeak.log("2", clpeak.from_entries(((None, entry) for entry in entries), version))
