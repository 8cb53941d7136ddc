-- One row per row of `results` for transfer.*, with the axes as columns.
create view transfers as

select
    *,
    split_part(benchmark, '.', 2) as direction,
    params['memory'] as memory,
    params['access'] as access,
    try_cast(params['blocking'] as boolean) as blocking,
    try_cast(params['size'] as bigint) as size_bytes,
    try_cast(params['duration'] as bigint) as duration_s,
    case
        when unit = 'us' then value
        -- The rate of a duplex copy counts both directions.
        when unit = 'GB/s' and value > 0 then if(direction = 'duplex', 2, 1) * (size_bytes / value) / 1000
    end as time_us
from results
where benchmark like 'transfer.%';
