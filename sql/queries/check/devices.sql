-- One row per device: where and when it was last seen, even if it was busy, and when it last gave a value.
-- A dead card counts as seen while discovery reports its slot: it is a failure, not a missing device.
with seen as (
    select
        device_id,
        unnest(arg_max(
            {'machine': machine, 'device': device, 'pci_address': pci_address, 'serial': serial,
                'part_number': part_number, 'vbios': vbios},
            lake.recency(date_is_guess, measured_at, series)
        )),
        max(measured_at) filter (where date_is_guess is not true and not lake.is_misdated(measured_at, source)) as seen_at,
        bool_and(benchmark = lake.discovery_benchmark()) as is_slot,
        bool_or(source = 'peakflow') as is_ours,
        count(*) filter (where series not in (select series from checked)) as unmeasured
    from reported
    group by device_id
),

measured as (
    select
        device_id,
        max(measured_at) filter (where status <> 'unsupported' and not date_is_guess and not is_misdated) as measured_at,
        bool_or(status <> 'unsupported') as has_evidence,
        bool_and(is_archived) as is_archived,
        bool_or(is_misdated) as has_misdated
    from checked
    group by device_id
)

from seen left join measured using (device_id) order by machine, pci_address, device_id
