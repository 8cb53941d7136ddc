-- One row per part and benchmark: each card's latest readings against its healthy peers, as lists.
-- The sizes of one benchmark may load different parts, and a median over all of them would describe none.
with measured as materialized (
    select device_id, benchmark, part_of(benchmark, params, part) as part, value, higher_is_better,
        lake.peers(card, reading) as peers, in_trouble(status) or failed_widths is not null as has_failed,
        peer_rank(device_id, benchmark) as rank
    from best as card
    where status <> 'unsupported' and not is_retired
),
usual as (
    select peers, median(value) as typical
    from (
        from measured where value > 0
        qualify count(*) over (partition by peers) > 1 and rank = min(rank) over (partition by peers)
    )
    group by peers
),
cards as (
    select device_id, benchmark, part, median(lag_pct) as median_pct, min(lag_pct) as worst_pct,
        count(*) filter (where has_failed) as failed
    from (
        -- Negative is worse, for rates and times alike.
        select *, 100 * lake.score(value / typical - 1, higher_is_better) as lag_pct
        from measured left join usual using (peers)
    )
    group by all
    having count(lag_pct) > 0 or failed > 0
)
select
    part, benchmark, list(card) as card, list(one_decimal(median_pct)) as median,
    list(one_decimal(worst_pct)) as worst, list(failed) as failed, list(is_flagged is true) as flagged
from cards
join (select device_id, min(e) as card from entries group by device_id) using (device_id)
left join (select *, true as is_flagged from slow) using (device_id, benchmark, part)
group by part, benchmark
order by benchmark, part
