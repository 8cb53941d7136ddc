-- One row per benchmark: lists with one item per card.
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
