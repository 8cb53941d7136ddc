-- One row per card and run: its error counters as the run ended. A counter that the card lacks is null.
create view counters as

select
    run_id, measured_at, machine, device, device_id, pci_address, serial, part_number, vbios,
    try_cast(counters['recovery_action'] as integer) as recovery_action,
    try_cast(counters['ecc_corrected'] as bigint) as ecc_corrected,
    try_cast(counters['ecc_uncorrected'] as bigint) as ecc_uncorrected,
    try_cast(counters['lifetime_ecc_corrected'] as bigint) as lifetime_ecc_corrected,
    try_cast(counters['lifetime_ecc_uncorrected'] as bigint) as lifetime_ecc_uncorrected,
    try_cast(counters['rows_remapped_corrected'] as bigint) as rows_remapped_corrected,
    try_cast(counters['rows_remapped_uncorrected'] as bigint) as rows_remapped_uncorrected,
    try_cast(counters['retired_pages'] as bigint) as retired_pages,
    try_cast(counters['bad_pages'] as bigint) as bad_pages,
    counters['remap_pending'] > 0 as remap_pending,
    counters['remap_failed'] > 0 as remap_failed,
    counters['sram_threshold_exceeded'] > 0 as sram_threshold_exceeded,
    try_cast(counters['pcie_replays'] as bigint) as pcie_replays,
    try_cast(counters['pcie_recoveries'] as bigint) as pcie_recoveries,
    try_cast(counters['nvlinks_up'] as integer) as nvlinks_up,
    try_cast(counters['nvlink_crc_errors'] as bigint) as nvlink_crc_errors,
    try_cast(counters['nvlink_replays'] as bigint) as nvlink_replays,
    try_cast(counters['nvlink_recoveries'] as bigint) as nvlink_recoveries,
    counters['power_cap_s'] as power_cap_s,
    counters['thermal_s'] as thermal_s,
    counters['hardware_thermal_s'] as hardware_thermal_s,
    counters['power_brake_s'] as power_brake_s,
    counters['memory_temperature_c'] as memory_temperature_c,
    xids,
    counted_s,
    counters_added as added
from results
where counted_s is not null;
