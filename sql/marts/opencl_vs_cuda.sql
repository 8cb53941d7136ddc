-- One row per card, tool, reading and OpenCL platform for which both back ends have a value.
create view opencl_vs_cuda as

with valued as materialized (
    select * from best where value > 0
)

select
    cuda.machine, cuda.device, device_id, source, opencl.platform, cuda.benchmark, cuda.params, cuda.unit, cuda.timer,
    opencl.value as opencl,
    cuda.value as cuda,
    -- Above 1, OpenCL is better.
    if(cuda.higher_is_better, opencl.value / cuda.value, cuda.value / opencl.value) as ratio,
    opencl.method is distinct from cuda.method as other_method,
    opencl.driver is distinct from cuda.driver as other_driver
from valued as opencl
join valued as cuda using (device_id, source, reading)
where opencl.backend = 'opencl' and cuda.backend = 'cuda';
