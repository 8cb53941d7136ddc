-- One row per entry and product: the times of its memory modes.
select e, p, list({
    'memory': memory, 'status': status, 'total': brief(total_ms), 'slowdown': round(slowdown, 2),
    'phases': [brief(ms) for ms in [allocate_ms, upload_ms, multiply_ms, download_ms, release_ms]]
} order by total_ms nulls last, memory) as modes
from trips group by all order by e, p
