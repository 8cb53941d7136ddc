"""Turns the text of a plain table, from CSV or Parquet, into the lake's columns."""

import json
import re
from collections import Counter
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import duckdb
from duckdb.sqltypes import DuckDBPyType

from peakflow.importers import cells as spellings
from peakflow.importers.foreign_units import conversion, more_is_better
from peakflow.importers.parsing import FUTURE_ADVICE, Origin, Unreadable, excerpt, latest_time
from peakflow.importers.points import Spelling, spelling
from peakflow.lake.engine import streamed
from peakflow.lake.publish import as_table
from peakflow.lake.schema import COLUMNS, PARTS, Row, Status
from peakflow.lake.views import quote, quote_all, sql_text

MOST_ROWS = 10_000_000  # A year of 50 GPUs has 6 million.
MOST_COLUMNS = 200

_REQUIRED = ("device", "benchmark", "value", "unit")
TYPICAL_COLUMNS = {*_REQUIRED, "machine", "measured_at"}
AXIS = "param_"
_NEVER_IMPORTED = ("run_id", "series", "import_key")
_NOTHING = quote_all(["", "na", "n/a", "#n/a", "null", "none", "-"])
# What R, spreadsheets and databases write for a missing text. Others of `_NOTHING` may be an axis's true value.
_NO_TEXT = quote_all(["NA", "N/A", "#N/A", "NULL"])
_CHOICES: dict[str, Collection[str]] = {"status": list(Status), "part": PARTS}
_NUMERIC = ("double", "integer", "bigint")
# Columns that table_rows.sql reads, whether the table has them or not.
_USED = {
    "machine", "measured_at", "device_id", "pci_address", "backend", "platform", "driver", "params", "timer", "status",
    "reason", "samples", "higher_is_better", "hardware_limit", "source", "method", "source_file", "source_file_id",
    "machine_is_guess", "date_is_guess",
}  # fmt: skip
_POINT_COLUMNS = {
    "first": "bigint",
    "our_benchmark": "varchar",
    "our_params": COLUMNS["params"],
    "our_timer": "varchar",
    "our_unit": "varchar",
    "factor": "double",
    "more_is_better": "boolean",
}


Spell = Callable[[str, Mapping[str, str]], Spelling]


class Cells(NamedTuple):
    """Describes the table `cells`, which has a `position` and the columns c0, c1 and so on."""

    names: list[str]
    counted_in: str
    header_line: int | None = None
    separator: str | None = None


def require_size(rows: int, columns: int) -> None:
    if rows > MOST_ROWS:
        raise Unreadable(f"it has more than {MOST_ROWS:,} rows: split it")
    if columns > MOST_COLUMNS:
        raise Unreadable(f"it has more than {MOST_COLUMNS} columns")


def load_cells(
    connection: duckdb.DuckDBPyConnection, source: str, position: str, texts: Sequence[str], append: bool = False
) -> None:
    names = [f"c{index}" for index in range(len(texts))]
    # Trimming is slow, and few cells need it.
    trimmed = (
        f"nullif(if(ascii({name}) in (9, 32, 160) or suffix({name}, ' ') or suffix({name}, chr(9))"
        f" or suffix({name}, chr(160)), trim({name}, ' ' || chr(9) || chr(160)), {name}), '') as {name}"
        for name in names
    )
    connection.execute(f"""
        {"insert into cells" if append else "create or replace table cells as"}
        from (
            select position, {", ".join(trimmed)} from (select {position}, {", ".join(texts)} from {source})
                as given (position, {", ".join(names)})
        )
        where coalesce({", ".join(names)}) is not null
    """)


def read(
    connection: duckdb.DuckDBPyConnection,
    scratch: Path,
    cells: Cells,
    origin: Origin,
    run_ids: Collection[str] = (),
    spell: Spell = spelling,
) -> tuple[str, list[str]]:
    """The query for its rows, and the columns that it ignores. The connection needs the macros of `cells.install`.

    Rows of the runs `run_ids` are left out.
    """
    if twice := [name for name, count in Counter(cells.names).items() if name and count > 1]:
        raise Unreadable(f"the column {excerpt(twice[0])} comes twice", cells.header_line)
    if absent := [name for name in _REQUIRED if name not in cells.names]:
        raise Unreadable(f"a plain table needs a column named {' and '.join(map(repr, absent))}", cells.header_line)
    given = {name: f"c{index}" for index, name in enumerate(cells.names)}
    if not connection.execute("select 1 from cells limit 1").fetchall():
        raise Unreadable("the table has no rows")
    if "run_id" in given:  # An export of this lake.
        connection.execute(f"delete from cells where {given['run_id']} in (select unnest({quote_all(run_ids)}))")
    taken = {name: cell for name, cell in given.items() if name in COLUMNS and name not in _NEVER_IMPORTED}
    axes = {name.removeprefix(AXIS): cell for name, cell in given.items() if name.startswith(AXIS) and name != AXIS}
    ignored = [name for name, cell in given.items() if name and name not in COLUMNS and cell not in axes.values()]
    ignored += _unknown_parts(connection, cells)
    _type_cells(connection, cells, taken, axes, origin)
    same_point = _spell_points(connection, cells, axes, scratch, spell)
    query = sql_text("queries/import/table_rows").format(
        same_point=same_point,
        columns=", ".join(f'"{name}"' for name in sorted({*taken, *_USED})),
        **{name: value if isinstance(value, bool) else quote(str(value)) for name, value in vars(origin).items()},
    )
    return query, ignored


def ignoring(columns: Sequence[str]) -> str:
    return f"ignored the columns {', '.join(columns)}; {AXIS}NAME would make one an axis"


def _unknown_parts(connection: duckdb.DuckDBPyConnection, cells: Cells) -> Iterator[str]:
    """Unknown fields of structs, and columns that hold something under no name. The first may be a frame's index."""
    for index, name in enumerate(cells.names):
        if "struct" in (kind := COLUMNS.get(name, "")):
            keys = rf"""select distinct unnest(regexp_extract_all(c{index}, '"(\w+)":', 1)) from cells order by 1"""
            known = re.findall(r"\w+", kind)
            yield from (f"{name}.{key}" for (key,) in connection.execute(keys).fetchall() if key not in known)
        if index and not name and connection.execute(f"from cells where c{index} is not null limit 1").fetchall():
            yield f"number {index + 1} (it has no name)"


def _type_cells(
    connection: duckdb.DuckDBPyConnection, cells: Cells, taken: dict[str, str], axes: dict[str, str], origin: Origin
) -> None:
    """Make the table `typed`, or name the first cell that does not fit its column."""
    # Where a spreadsheet writes semicolons, or tabs and 13.06.2024, 14.123 may well be a whole number.
    dates = taken.get("measured_at") if cells.separator == "\t" else None
    hint = f"regexp_matches({dates}, '^[0-9]+[.][0-9]+[.]')" if dates else str(cells.separator == ";")
    mark = spellings.decimal_mark(connection, [x for name, x in taken.items() if COLUMNS[name] in _NUMERIC], hint)
    typed: dict[str, str] = {}
    faults: list[tuple[str, str, str]] = []  # the column, when it is wrong, and why
    for name, cell in taken.items():
        kind = COLUMNS[name]
        typed[name], advice = _cast(connection, name, cell, mark)
        if kind != "varchar" or name in _CHOICES:
            faults.append((name, f'"{name}" is null and lower({cell}) not in {_NOTHING}', advice))
    if "measured_at" in taken and "source" not in taken:  # An export may rightly hold a run whose clock was wrong.
        faults.append(("measured_at", f"measured_at > {quote(latest_time().isoformat())}", FUTURE_ADVICE))
    faults += [(name, f"{name} is null", "is empty") for name in ("device", "benchmark")]
    for name, option, is_guess in (
        ("machine", "--machine", origin.machine_is_guess),
        ("measured_at", "--date", origin.date_is_guess),
    ):
        if name in taken and is_guess:
            faults.append((name, f"{name} is null", f"is empty: fill it in, or give {option}"))
    columns = [f'{typed.get(name, f"null::{COLUMNS[name]}")} as "{name}"' for name in typed.keys() | _USED]
    which = " ".join(f"when {when} then {index}" for index, (_, when, _) in enumerate(faults))
    kept = [f'"{name}"' for name in sorted(typed.keys() | _USED)] + [f"{_text(x)} as {x}" for x in axes.values()]
    connection.execute(f"""
        create or replace table typed as
        select position, {", ".join(kept)}, case {which} end as fault
        from (select *, {", ".join(columns)} from cells)
    """)
    first = "select position, fault from typed where fault is not null order by position limit 1"
    for position, fault in connection.execute(first).fetchall():
        name, _, advice = faults[fault]
        ((text,),) = connection.execute(f"select {taken[name]} from cells where position = {position}").fetchall()
        raise Unreadable(" ".join(filter(None, [name, text and excerpt(text), advice])), position, cells.counted_in)
    connection.execute("drop table cells")


def _cast(connection: duckdb.DuckDBPyConnection, name: str, cell: str, mark: str) -> tuple[str, str]:
    """A cell as its column's type, or null; and what to say of one that does not fit."""
    kind = COLUMNS[name]
    if words := _CHOICES.get(name):
        return f"if(lower({cell}) in {quote_all(words)}, lower({cell}), null)", f"is none of {', '.join(words)}"
    if name in ("machine", "device", "benchmark"):
        # A no-break space, or an accent stored apart from its letter, would start a series that looks the same.
        return f"nfc_normalize(replace({cell}, chr(160), ' '))", ""
    if kind == "varchar" or name == "params":
        return f"lower({_text(cell)})" if name in ("backend", "timer") else _text(cell), ""
    if kind in _NUMERIC:
        return f"try_cast(number({cell}, {mark}) as {kind})", spellings.NUMBER_ADVICE
    if kind == "timestamptz":
        return f"plausible_time(moment({cell}, {spellings.day_first(connection, cell)}))", spellings.DATE_ADVICE
    if kind == "boolean":
        return f"try_cast({cell} as boolean)", "is neither true nor false"
    return f"try({_from_json(f'{cell}::json', connection.sqltype(kind))})", f"is not JSON for a {kind}"


def _from_json(text: str, kind: DuckDBPyType) -> str:
    """Field by field, since a plain cast refuses the structs that an older or newer release has exported."""
    parts: dict[str, Any] = dict(kind.children) if "STRUCT" in str(kind) else {}
    if parts and kind.id == "list":
        return f"[{_from_json('item', parts['child'])} for item in {text}::json[]]"
    if kind.id == "struct":
        fields = (f"{quote(name)}: {_from_json(f'({text} -> {quote(name)})', part)}" for name, part in parts.items())
        return f"if(json_type({text}) = 'OBJECT', {{{', '.join(fields)}}}, {text}::{kind})"
    return f"{text}::{kind}"


def _text(cell: str) -> str:
    return f"if({cell} in {_NO_TEXT}, null, {cell})"


def _spell_points(
    connection: duckdb.DuckDBPyConnection, cells: Cells, axes: dict[str, str], scratch: Path, spell: Spell
) -> str:
    """Make the table `points` of each distinct benchmark, unit and axes, and return how it joins `typed`."""
    keys = ["benchmark", "unit", "higher_is_better", "params::varchar", *axes.values()]
    connection.execute(f"""
        create or replace table kinds as
        select min(position) as first, {", ".join(f"{key} as k{index}" for index, key in enumerate(keys))},
            bool_or(value is not null) as has_value
        from typed group by all
    """)
    points = (_point(kind, axes, cells, spell) for kind in streamed(connection, "from kinds order by first"))
    spelled = as_table(points, scratch / "points.json", _POINT_COLUMNS)
    connection.execute(f"create or replace table points as from kinds join {spelled} using (first); drop table kinds")
    return " and ".join(f"{key} is not distinct from k{index}" for index, key in enumerate(keys))


def _point(kind: Sequence[Any], axes: Collection[str], cells: Cells, spell: Spell) -> Row:
    first, name, unit, better, params, *texts, has_value = kind
    stated = _parse_params(params, first, cells) | {x: text for x, text in zip(axes, texts, strict=True) if text}
    point = spell(name, stated)
    ours, factor = unit, 1.0
    if converted := conversion(unit or "", point.unit):
        ours, factor = converted
        better = more_is_better(ours)
    elif has_value and (better is None or not unit):
        cause = unit and f"{excerpt(unit)} is neither a rate nor a time: add a column higher_is_better"
        raise Unreadable(f"unit {cause or 'is empty'}", first, cells.counted_in)
    values = first, point.benchmark, dict(sorted(point.params.items())), point.timer, ours, factor, better
    return dict(zip(_POINT_COLUMNS, values, strict=True))


def _parse_params(text: str | None, position: int, cells: Cells) -> dict[str, str]:
    try:
        pairs = dict(json.loads(text) if text else ()).items()
        return {str(x): y if isinstance(y, str) else json.dumps(y) for x, y in pairs if y is not None}
    except (TypeError, ValueError, RecursionError) as error:
        raise Unreadable(f"params {excerpt(text or '')} is not a JSON object", position, cells.counted_in) from error
