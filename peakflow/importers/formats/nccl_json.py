"""What the programs of nccl-tests write with -J."""

import re

from peakflow.importers.formats.nccl import PROGRAM, SOURCE, Rank, Row, Run, Timing, library_name
from peakflow.importers.parsing import Block, Document, Log, Unreadable, excerpt, member, parse_json

_PLACES = {"out_of_place": "out", "in_place": "in"}


def read(block: Block) -> Log:
    document = parse_json(block)
    config, command = member(document, "config", dict), member(document, "args", list)
    if not (programs := PROGRAM.findall(str(command[:1]))):
        raise Unreadable(f"the program {excerpt(str(command[:1]))} is not named after a collective")
    # It lists only the first GPU of each process.
    each = _count(config, "nthreads", 3) * _count(config, "ngpus", 3)
    fields = ("group", "hostname", "device", "device_hex", "device_info")
    firsts = [Rank(*(member(one, name, str).strip() for name in fields)) for one in member(config, "devices", list)]
    options = {"graph": "graph", "aggregated": "aggregated_iterations"}
    run = Run(
        program=programs[-1],
        ranks=[rank for rank in firsts for _ in range(each)],
        rows=[_row(one) for one in member(document, "results", list)],
        options={axis: member(config, name, str) for axis, name in options.items() if name in config},
        library=library_name(member(document, "nccl_version", str)),
        failed_check=member(document, "out_of_bounds", dict, {}).get("okay") in (False, "false"),
    )
    return Log(SOURCE, list(run.results()))


def _count(parent: object, name: str, digits: int = 18) -> int:
    if not re.fullmatch(f"[0-9]{{1,{digits}}}", text := member(parent, name, str)):
        raise Unreadable(f"{name} {excerpt(text)} is not a whole number of at most {digits} digits")
    return int(text)


def _row(entry: dict[str, object]) -> Row:
    kind, op, root = (member(entry, name, str).strip() for name in ("type", "redop", "root"))
    row = Row(_count(entry, "size"), _count(entry, "count"), kind, op, root)
    for name, place in _PLACES.items():
        if entry.get(name) is not None:
            timing = member(entry, name, dict)
            wrong = re.sub(r"\.0*$", "", str(timing.get("nwrong") or "0"))
            fault = "" if wrong == "0" else f"{wrong} elements were wrong"
            rates = member(timing, "alg_bw", str), member(timing, "bus_bw", str)
            row.timings.append(Timing(place, member(timing, "time", str, ""), *rates, fault))
    return row


FORMAT = Document(read, has=r'"nccl_version"\s*:')
