-- One row per card, status and reason of the failing points that are no finding, since they have never worked.
-- A page that left them out would mislead.
select device_id, status, short_reason(reason) as reason, source = 'peakflow' or status = 'wrong' as is_ours,
    count(*) as points, list_sort(list(distinct benchmark)) as benchmarks
from watched
anti join (select unnest($found::varchar[]) as series) using (series)
where device_id in (select device_id from entries) and in_trouble(status) and not is_replaced
    and benchmark <> lake.discovery_benchmark()
group by all
order by points desc, status, reason, device_id
