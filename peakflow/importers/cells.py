"""Numbers and dates as people and spreadsheets spell them. These are SQL, since a table may have millions."""

from collections.abc import Sequence
from datetime import UTC, datetime

import duckdb

from peakflow.errors import UsageError
from peakflow.importers.readings import NOT_FINITE, excerpt
from peakflow.lake.engine import open_duckdb
from peakflow.lake.views import quote_all

NUMBER_ADVICE = "is not a number, or could be two: write it as 1234, 1234.5 or 1.2340"
DATE_ADVICE = "is not a date from 1970 to 2099, or could be two: write it as 2027-01-31 or 2027-01-31T02:00+01:00"

_DAYS = ("%Y-%m-%d", "%d %b %Y", "%d %B %Y", "%b %d %Y", "%B %d %Y", "%d-%b-%Y", "%a %d %b %Y", "%A %B %d %Y", "%Y%m%d")
_TIMES = ("", " %H:%M", " %H:%M:%S", " %I:%M %p", " %I:%M:%S %p")
_FORMATS = [*(day + time for day in _DAYS for time in _TIMES), "%Y%m%dT%H%M%SZ", "%a %b %d %H:%M:%S UTC %Y"]
# Apart, since in one list DuckDB would carry a row's offset over to later rows that have none.
_FORMATS_WITH_OFFSET = [f"{day} %H:%M:%S %z" for day in _DAYS]
_YEAR_LAST = r"^([0-9]{1,2})([./-]) ?([0-9]{1,2})[./-] ?([0-9]{4})"

_MACROS = rf"""
create or replace macro number_with(text, mark, groups) as
    case when regexp_full_match(
        text,
        '[-+]?([0-9]*|[1-9][0-9]{{0,2}}([' || groups || ' ''\x{{a0}}\x{{202f}}][0-9]{{3}})+)([' || mark || '][0-9]*)?'
        || '([eE][-+]?[0-9]+)?'
    ) then try_cast(
        replace(regexp_replace(text, '[' || groups || ' ''\x{{a0}}\x{{202f}}]', '', 'g'), mark, '.') as double
    ) end;
create or replace macro with_point(text) as number_with(text, '.', ',');
create or replace macro with_comma(text) as number_with(text, ',', '.');

-- `mark` is the file's decimal mark, or null if it does not show one.
create or replace macro number(text, mark) as case
    when mark = '.' and try_cast(text as double) is not null then text::double
    when regexp_full_match(text, '(?i){NOT_FINITE}') then 'nan'::double
    when with_point(text) <> with_comma(text) then
        case mark when '.' then with_point(text) when ',' then with_comma(text) end
    else coalesce(with_point(text), with_comma(text))
end;

create or replace macro date_part_of(text, place) as try_cast(regexp_extract(text, '{_YEAR_LAST}', place) as integer);

-- Null where both orders fit and the file's, `day_first`, is unknown.
create or replace macro year_first(text, day_first) as case
    when not regexp_matches(text, '{_YEAR_LAST}') then regexp_replace(text, '^([0-9]{{4}})[./]([0-9]+)[./]', '\1-\2-')
    when date_part_of(text, 3) > 12 then regexp_replace(text, '{_YEAR_LAST}', '\4-\1-\3')
    when date_part_of(text, 1) > 12 or date_part_of(text, 1) = date_part_of(text, 3)
        or regexp_extract(text, '{_YEAR_LAST}', 2) = '.' or day_first
        then regexp_replace(text, '{_YEAR_LAST}', '\4-\3-\1')
    when not day_first then regexp_replace(text, '{_YEAR_LAST}', '\4-\1-\3')
end;

-- A zone's abbreviation has several meanings: DuckDB takes BST for Bangladesh. PM looks like one too.
create or replace macro iso_moment(text) as
    case when regexp_matches(text, '^[0-9]{{4}}-')
        and (not regexp_matches(text, '(?i)[0-9] *[a-z]{{2,}}$') or regexp_matches(text, '(?i)(utc|gmt)$'))
    then try(text::timestamptz) end;

create or replace macro moment(text, day_first) as coalesce(
    iso_moment(text),
    -- Read as Unix seconds, an hour such as 2024060204 lies years ahead.
    case when regexp_full_match(text, '[0-9]{{9,10}}([.][0-9]+)?') and try_cast(text as double) < epoch(now()) + 86400
    then to_timestamp(text::double) end,
    -- A lambda, since each use of a macro's argument is expanded and bound anew, which takes long.
    list_transform([year_first(replace(text, ', ', ' '), day_first)], lambda ordered: coalesce(
        iso_moment(regexp_replace(ordered, '(:[0-9.]+) ([-+][0-9:]+)$', '\1\2')),
        case when regexp_matches(ordered, '[a-zA-Z]|^[0-9]{{8}}$') then
            coalesce(
                try(try_strptime(ordered, {quote_all(_FORMATS)})::timestamptz),
                try(try_strptime(ordered, {quote_all(_FORMATS_WITH_OFFSET)})::timestamptz)
            )
        end
    ))[1]
);

-- Also refuses years of two digits, which would read as the first century.
create or replace macro credible(moment) as
    case when moment >= timestamptz '1970-01-01' and moment < timestamptz '2100-01-01' then moment end;
"""


def install(connection: duckdb.DuckDBPyConnection) -> None:
    connection.execute(_MACROS)


def decimal_mark(connection: duckdb.DuckDBPyConnection, columns: Sequence[str], hint: str) -> str:
    """As SQL: the mark that the cells of these columns of `cells` show, or null if they show both or neither.

    It is the point unless a cell has a comma or two points, or some row meets the condition `hint`.
    """
    doubt = " or ".join([hint, *(f"contains({cell}, ',') or {cell} like '%.%.%'" for cell in columns)])
    if not connection.execute(f"from cells where {doubt} limit 1").fetchall():
        return "'.'"
    ((point, comma),) = connection.execute(f"""
        select bool_or(with_point(text) is not null and with_comma(text) is null),
            bool_or(with_comma(text) is not null and with_point(text) is null)
        from (select unnest([{", ".join(columns)}]) as text from cells)
    """).fetchall()
    return "null::varchar" if point == comma else "'.'" if point else "','"


def day_first(connection: duckdb.DuckDBPyConnection, column: str) -> str:
    """As SQL: whether this column of `cells` puts the day before the month, or null if it does not show."""
    ((day, month),) = connection.execute(f"""
        select bool_or(date_part_of({column}, 1) > 12), bool_or(date_part_of({column}, 3) > 12)
        from cells where regexp_matches({column}, '{_YEAR_LAST}')
    """).fetchall()
    return "null::boolean" if day == month else str(day)


def parse_date(text: str) -> datetime:
    with open_duckdb() as connection:
        install(connection)
        query = "select epoch(credible(moment(text, null::boolean))) from (select ? as text)"
        ((seconds,),) = connection.execute(query, [text.strip().encode(errors="replace").decode()]).fetchall()
    if seconds is None:
        raise UsageError(f"--date {excerpt(text)} {DATE_ADVICE}")
    return datetime.fromtimestamp(seconds, UTC)
