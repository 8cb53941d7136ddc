-- The table `entries`: one row per entry that is not retired, from its newest row. `e` is its index in the page.
create temp table entries as
with newest as (
    select arg_max(rowid, lake.recency(date_is_guess, measured_at, series)) as example, count(value) as measured
    from best
    where not is_retired and (getvariable('only') is null or list_contains(getvariable('only'), device_id))
    group by entry
)
select
    row_number() over (order by machine, pci_address, device_id, source <> 'peakflow', source, backend, platform)
        - 1 as e,
    entry, machine, machine_is_guess, device, device_id, pci_address, backend, platform, source, driver, benchmark,
    measured_at, date_is_guess, lake.is_misdated(measured_at, source) as is_misdated, measured
from newest
join best on best.rowid = example;

select * exclude (measured_at),
    if(date_is_guess, null, concat(strftime(measured_at, '%Y-%m-%d'), if(is_misdated, ', which cannot be right', '')))
        as seen
from entries order by e
