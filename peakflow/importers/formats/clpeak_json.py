"""The JSON of clpeak: flat entries in format 2, and a tree of devices and tests in format 3."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import replace

from peakflow.importers.formats import clpeak
from peakflow.importers.parsing import Block, Document, Log, Result, member, parse_json

_FIELDS = ("backend", "platform", "device", "driver", "test", "metric", "unit", "status", "value", "reason")


def read(block: Block) -> Log:
    document = parse_json(block)
    clpeak.require_format(layout := member(document, "format_version", str), ("2", "3"))
    version = member(document, "clpeak_version", str)
    return clpeak.log(_format_2(document, version) if layout == "2" else _format_3(document, version))


def _format_2(document: object, version: str) -> list[Result]:
    units = {
        (member(about, "backend", str), member(about, "device", str)): _compute_units(about, "props", "k", "v")
        for about in member(document, "devices", list, [])
    }
    entries = [{name: member(entry, name, str, "") for name in _FIELDS} for entry in member(document, "entries", list)]
    for entry in entries:
        entry["compute_units"] = units.get((entry["backend"], entry["device"]), "")
    return clpeak.from_entries(((None, entry) for entry in entries), version)


def _format_3(document: object, version: str) -> Iterator[Result]:
    time = member(document, "generated_at", str, "") or None
    seen: Counter[object] = Counter()
    for about in member(document, "devices", list):
        name, backend = member(about, "name", str), member(about, "backend", str)
        platform, driver, index = (member(about, key, str, "") for key in ("platform", "driver", "device_index"))
        units = _compute_units(about, "properties", "key", "value")
        model = clpeak.device(name, backend, platform, driver, units, version)
        card = replace(model, ordinal=int(index) if index.isdecimal() and len(index) < 7 else seen[model])
        seen[model] += 1
        for test in member(about, "tests", list, []):
            names = member(test, "id", str), member(test, "variant", str, "")
            for metric in member(test, "metrics", list, []):
                unit = member(metric, "unit", str, "") or member(test, "unit", str)
                status = member(metric, "status", str, "ok")
                text = member(metric, "value" if status == "ok" else "reason", str, "")
                result = clpeak.scaled_result(card, *names, member(metric, "id", str), unit, text, status)
                yield replace(result, time=time)


def _compute_units(about: object, facts: str, key: str, value: str) -> str:
    counts = (one for one in member(about, facts, list, []) if member(one, key, str) in ("Compute units", "SMs"))
    return next((member(one, value, str) for one in counts), "")


FORMAT = Document(read, has=r'"clpeak_version"\s*:')
