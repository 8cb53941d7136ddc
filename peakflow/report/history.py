"""Values over time, for as many series as a small page can hold."""

from collections.abc import Sequence

from duckdb import DuckDBPyConnection

from peakflow.lake.engine import fetch
from peakflow.lake.schema import Row
from peakflow.report.rows import fetch_json

VIEWS = ("timeline", "driver_changes")

# These bound the page's size and the time to build it.
MOST_POINTS = 450_000
MOST_FLAGGED = 200
MOST_POINTS_OF_A_SERIES = 1000

# A reading is taken for all cards or none: first on each card's first back end, then on the others.
_CHOOSE = """
    create temp table charted as
    with candidates as (
        select series, e, r, kept_best.benchmark, leads, headline,
            e > min(e) over (partition by kept_best.device_id, r) as is_second
        from kept_best join entries using (entry) join readings using (reading)
        where status <> 'unsupported'
    ),
    blocks as (
        select r, is_second, count(*) as series,
            sum(count(*)) over (order by headline is null, not leads, is_second, headline, r) as so_far
        from candidates group by r, is_second, leads, headline
    )
    select series, e, r, benchmark
    from candidates
    semi join (from blocks where so_far <= $room or so_far = series) using (r, is_second)
"""

# A finding may concern another width than the best.
_ADD_FLAGGED = """
    insert into charted
    select series, e, r, latest.benchmark
    from (from latest where series in (select unnest($flagged::varchar[]))) as latest
    join entries on entries.device_id = latest.device_id
        and (entries.backend, entries.platform, entries.source)
        is not distinct from (latest.backend, latest.platform, latest.source)
    join readings on (readings.benchmark, readings.unit, readings.timer)
        is not distinct from (latest.benchmark, latest.unit, latest.timer)
        and readings.params is not distinct from only_axes(latest.params, tuning_axes, false)
    anti join charted using (series)
"""

_LINES = f"""
    with lines as (
        select series, count(*) as points, list_reverse(arg_max(
            {{'minute': epoch(measured_at)::bigint // 60, 'value': brief(value)}},
            measured_at,
            {MOST_POINTS_OF_A_SERIES}
        )) as newest
        from timeline
        semi join charted using (series)
        group by series
    ),
    drivers as (
        select series, list({{
            'minute': epoch(changed_at)::bigint // 60, 'before': driver_before, 'after': driver_after,
            'change_pct': round(brief(change_pct), 1)
        }}) as drivers
        from driver_changes
        group by series
    )
    select series, e, r, points, drivers, [point.value for point in newest] as value,
        -- Minutes since the point before, which compress far better than times.
        [pair[1].minute - coalesce(pair[2].minute, 0) for pair in list_zip(newest, [null] || newest, true)] as steps,
        array_to_string(
            [axis.key || '=' || axis.value for axis in map_entries(only_axes(params, tuning_axes, true))], ' '
        ) as configuration
    from lines join charted using (series) join latest using (series) left join drivers using (series)
    order by r, e, series
"""

# A card counts once a day, with the series that it has in the tables.
_PEERS = """
    with members as (
        select series, r, hash(r, like_cards(device, compute_units, mig, backend, platform, source, method)) as peers
        from charted join kept_best using (series)
    ),
    cards as (
        select peers, measured_at::date as day, arg_max(value, measured_at) as value
        from timeline join members using (series)
        where value is not null
        group by peers, day, series
    ),
    days as (
        select peers, epoch(day)::bigint // 60 as minute, quantile_cont(value, [0.1, 0.5, 0.9]) as levels
        from cards group by all having count(*) >= 3
    )
    select * exclude (peers)
    from (select peers, any_value(r) as r, list(series) as series from members group by peers)
    join (
        select peers, list(minute order by minute) as minute,
            list([brief(level) for level in levels] order by minute) as levels
        from days group by peers
    ) using (peers)
"""


def choose(connection: DuckDBPyConnection, rows: int) -> None:
    """Leaves the table `charted`: the series that fit, if each is as long as the lake's are on average."""
    [(series,)] = connection.execute("select count(*) from latest").fetchall()
    length = min(max(rows / max(series, 1), 1), MOST_POINTS_OF_A_SERIES)
    connection.execute(_CHOOSE, {"room": int(MOST_POINTS / length)})


def add_flagged(connection: DuckDBPyConnection, flagged: Sequence[str]) -> None:
    """`flagged` are the series that have a finding, gravest first."""
    connection.execute(_ADD_FLAGGED, {"flagged": flagged[:MOST_FLAGGED]})


def lines(connection: DuckDBPyConnection) -> Row:
    [counts] = fetch(
        connection,
        """select count(*) as possible, count(*) filter (where series in (select series from charted)) as charted
        from kept_best where status <> 'unsupported'""",
    )
    return counts | {
        "most_points": MOST_POINTS_OF_A_SERIES,
        "most_flagged": MOST_FLAGGED,
        "lines": fetch_json(connection, _LINES),
        "peers": fetch_json(connection, _PEERS),
    }
