-- One row per card that is not retired and benchmark: how its readings stand against peers, and against the
-- best device. Peers are three or more cards, itself included, that share `like_cards`.
create view heat_map as

with compared as materialized (
    select
        entry, reading, device_id, benchmark, higher_is_better,
        hash(reading, like_cards(device, compute_units, mig, backend, platform, source, method)) as peers,
        if(ratio is not null, value, null) as value,
        ratio, other_method,
        in_trouble(status) or failed_widths is not null as has_failed
    from comparison()
    semi join watched using (series)
    where status <> 'unsupported'
),

usual as (
    select peers, median(value) as typical from compared group by peers having count(value) >= 3
),

contested as (
    select reading from compared where ratio is not null group by reading having min(device_id) <> max(device_id)
),

readings as (
    select
        device_id, benchmark, reading, entry, has_failed, other_method,
        -- Negative is worse, for rates and times alike.
        100 * if(higher_is_better, 1, -1) * (value / typical - 1) as peer_pct,
        if(reading in (from contested), ratio, null) as ratio
    from compared
    left join usual using (peers)
),

against_peers as (
    select
        device_id,
        benchmark,
        count(peer_pct) as peer_readings,
        median(peer_pct) as median_pct,
        min(peer_pct) as worst_pct,
        -- Whole keys, so that a tie cannot pair one row's reading with another's entry.
        arg_min(reading, (peer_pct, reading, entry)) filter (where peer_pct is not null) as worst_reading,
        arg_min(entry, (peer_pct, reading, entry)) filter (where peer_pct is not null) as worst_entry,
        count(*) filter (where has_failed) as failed
    from readings
    group by device_id, benchmark
),

-- Against other models, a card counts with its best back end.
against_best as (
    select
        device_id,
        benchmark,
        count(ratio) as best_readings,
        median(ratio) as ratio_to_best,
        bool_or(other_method) as other_method
    from (
        select device_id, benchmark, max(ratio) as ratio, arg_max(other_method, ratio) as other_method
        from readings
        group by device_id, benchmark, reading
    )
    group by device_id, benchmark
)

select * from against_peers join against_best using (device_id, benchmark);
