-- One row: the size of the lake.
select
    count(distinct machine) as machines,
    -- Each tool knows a card by an id of its own.
    (select sum(cards)::bigint from (select max(cards) as cards from (
        select machine, count(distinct device_id) as cards
        from entries where benchmark <> lake.discovery_benchmark() group by machine, source
    ) group by machine)) as devices,
    strftime(max(measured_at) filter (where date_is_guess is not true and not is_misdated), '%Y-%m-%d %H:%M') as newest,
    (select count(*) from results) as rows,
    (select count(*) from latest) as series
from entries
