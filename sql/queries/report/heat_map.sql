-- One row per benchmark: each card's readings against its peers, as lists.
select
    benchmark, list(card) as card, list(round(worst_pct, 1)) as worst, list(round(median_pct, 1)) as median,
    list(failed) as failed
from heat_map
join (select device_id, min(e) as card from entries group by device_id) using (device_id)
where peer_readings > 0 or failed > 0
group by benchmark
order by benchmark
