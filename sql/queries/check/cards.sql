-- One row per card: where it was last seen.
select device_id, arg_max(columns(['machine', 'serial', 'pci_address']), measured_at) from latest group by device_id
