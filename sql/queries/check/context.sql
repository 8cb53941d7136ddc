-- One row per stretch of a history in `spans`: the values of each column that could explain its speed.
select span, list(columns([
    'machine', 'pci_address', 'driver', 'compiler_version', 'blas_version', 'source_version', 'method', 'host_kernel',
    'ecc', 'mig', 'power_limit_w', 'pcie_width', 'pcie_generation', 'clock_mhz', 'memory_clock_mhz', 'temperature_c',
    'power_w', 'other_processes', 'throttle_reasons', 'vbios'
]))
from results
join (select spans.*, series from spans join checked using (head)) as stretches
    on results.series = stretches.series and epoch_us(measured_at) between first and last
where status = 'ok' and list_contains($benchmarks, benchmark)
group by span
