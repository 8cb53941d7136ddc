"""The data of each section about the present. All comparing is done by the views."""

from duckdb import DuckDBPyConnection

from peakflow.display.naming import Reading, label_readings, reading_of
from peakflow.lake.engine import fetch
from peakflow.lake.schema import Row
from peakflow.report.rows import Json, fetch_json

VIEWS = ("comparison", "heat_map", "size_curves", "roofline", "round_trips")

_SAME_ENTRY = """
    join entries on entries.device_id = {0}.device_id
    and (entries.backend, entries.platform, entries.source) is not distinct from ({0}.backend, {0}.platform, {0}.source)
"""


def heat_map(connection: DuckDBPyConnection) -> Json:
    return fetch_json(
        connection,
        """
        select
            heat_map.benchmark, list(card) as card, list(round(worst_pct, 1)) as worst,
            list(round(median_pct, 1)) as median, list(peer_readings) as peer_readings, list(r) as r, list(e) as e,
            list(brief(ratio_to_best)) as best, list(best_readings) as best_readings, list(failed) as failed,
            list(other_method) as other_method
        from heat_map
        join (select device_id, min(e) as card from entries group by device_id) using (device_id)
        left join entries on entry = worst_entry
        left join readings on reading = worst_reading
        group by all
        order by 1
        """,
    )


def cells(connection: DuckDBPyConnection) -> Json:
    """For each reading, lists with one item per entry. The marks are those of `peakflow compare`."""
    return fetch_json(
        connection,
        """
        select
            r, list(e) as e, list(brief(value)) as value,
            list(brief(if(ratio < 0.01, ratio, round(ratio, 4)))) as ratio,
            list(round(brief(noise_pct), 2)) as noise, list(try_cast(width as integer)) as width,
            list(concat(
                if(within_noise, '~', ''), if(is_old, '*', ''), if(other_method, '^', ''),
                if(failed_widths is not null, '!', ''), if(compared.date_is_guess, '?', '')
            )) as marks,
            list([e::varchar, status, left(split_part(reason, chr(10), 1), 200)])
                filter (where status <> 'ok') as absent
        from comparison() as compared
        join entries using (entry)
        join readings using (reading)
        group by r
        order by r
        """,
    )


def curves(connection: DuckDBPyConnection) -> Row:
    """Each entry's bandwidths, and those of each model. A line never joins two methods, and has two sizes or more."""
    connection.execute("""
        create temp table curve_points as
        select
            dense_rank() over (order by curve) - 1 as c, e, size_curves.benchmark, axes, timer, size_bytes, gb_s,
            dense_rank() over (order by alike) - 1 as model
        from (
            select *, like_cards(device, compute_units, mig, backend, platform, source, method) as alike
            from size_curves
            qualify count(*) over (partition by curve, entry, method) > 1
        ) as size_curves
        join entries using (entry)
    """)
    kinds = fetch(
        connection,
        """select benchmark, axes as params, 'GB/s' as unit, timer from curve_points
        where rowid in (select min(rowid) from curve_points group by c) order by c""",
    )
    labels = label_readings(map(reading_of, kinds))
    own = "select c, e, model, list(size_bytes) as size, list(brief(gb_s)) as rate from curve_points group by all"
    models = """
        select c, model, min(e) as e, max(cards) as cards, list(size_bytes) as size, list(brief(rate)) as rate,
            list(brief(least)) as least, list(brief(most)) as most
        from (
            select c, model, size_bytes, min(e) as e, count(*) as cards, median(gb_s) as rate, min(gb_s) as least,
                max(gb_s) as most
            from curve_points group by all
        )
        group by all order by e
    """
    return {
        "kinds": [{"benchmark": kind["benchmark"], "label": labels[reading_of(kind)]} for kind in kinds],
        "own": fetch_json(connection, own),
        "models": fetch_json(connection, models),
    }


def roofline(connection: DuckDBPyConnection) -> Json:
    return fetch_json(
        connection,
        f"""
        select e, brief(bandwidth_gb_s) as bandwidth, list(
            {{'benchmark': roofline.benchmark, 'peak': brief(peak), 'unit': unit, 'ridge': brief(ridge_ops_per_byte)}}
            order by peak desc
        ) as roofs
        from roofline {_SAME_ENTRY.format("roofline")}
        group by all order by e
        """,
    )


_PRODUCT = (
    "library", "precision", "m", "n", "k", "order", "trans_a", "trans_b", "lda", "ldb", "ldc", "offset_a", "offset_b",
    "offset_c", "alpha", "beta", "duration_s",
)  # fmt: skip
_PHASES = ("allocate", "upload", "multiply", "download", "release")


def round_trips(connection: DuckDBPyConnection) -> Row:
    """Modes are set side by side only for one entry, product and method."""
    axes = ", ".join(f'"{axis}"' for axis in _PRODUCT)
    connection.execute(f"""
        create temp table trips as
        select e, dense_rank() over (order by m desc, {axes}) - 1 as p, round_trips.*
        from round_trips {_SAME_ENTRY.format("round_trips")}
        where status <> 'unsupported'
        qualify method is not distinct from arg_max_null(method, round_trips.measured_at) over (partition by e, {axes})
    """)
    products = [
        Reading("gemm.roundtrip", tuple((axis, str(value)) for axis, value in row.items() if value is not None), "", "")
        for row in fetch(connection, f"select {axes} from trips group by p, {axes} order by p")
    ]
    labels = label_readings(products)
    modes = f"""
        select e, p, list({{
            'memory': memory, 'status': status, 'total': brief(total_ms), 'slowdown': round(slowdown, 2),
            'phases': [{", ".join(f"brief({phase}_ms)" for phase in _PHASES)}]
        }} order by total_ms nulls last, memory) as modes
        from trips group by all order by e, p
    """
    return {
        "phases": _PHASES,
        "products": [labels[product] for product in products],
        "trips": fetch_json(connection, modes),
    }
