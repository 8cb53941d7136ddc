-- One row per card that is not retired and benchmark: its readings against its peers, and against the best device.
create view heat_map as

with compared as materialized (
    select
        entry, reading, device_id, benchmark, higher_is_better,
        lake.peers(card, reading) as peers,
        if(ratio is not null, value, null) as value,
        ratio, other_method,
        in_trouble(status) or failed_widths is not null as has_failed
    from comparison() as card
    where status <> 'unsupported'
),

usual as (
    select peers, median(value) as typical from compared group by peers having count(value) >= lake.least_peers()
),

on_several_cards as (
    select reading from compared where ratio is not null group by reading having min(device_id) <> max(device_id)
),

readings as (
    select
        device_id, benchmark, reading, entry, has_failed, other_method,
        -- Negative is worse, for rates and times alike.
        100 * lake.score(value / typical - 1, higher_is_better) as peer_pct,
        if(reading in (from on_several_cards), ratio, null) as ratio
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
