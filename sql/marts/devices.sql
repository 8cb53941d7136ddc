-- One row per physical device that was ever measured: where and how it was last seen, and how many readings work.
create view devices as

with seen as (
    select
        device_id,
        unnest(arg_max(
            struct_pack(
                machine, device, device_kind, pci_address, serial, driver, compute_units, memory_bytes, power_limit_w,
                last_measured_at := measured_at, date_is_guess := date_is_guess is true,
                is_misdated := lake.is_misdated(measured_at, source)
            ),
            lake.recency(date_is_guess, measured_at, (run_id, series))
        )),
        list_sort(list_distinct(list(backend))) as backends,
        list_sort(list_distinct(list(source))) as sources
    from latest
    where benchmark <> lake.discovery_benchmark()
    group by device_id
),

health as (
    select
        device_id,
        count(*) filter (where status = 'ok') as ok,
        count(*) filter (where in_trouble(status) or failed_widths is not null) as failed
    from best
    group by device_id
)

select * from seen join health using (device_id);
