-- One row per row of `results` for gemm.*, with the axes as columns.
create view gemm as

select *, unnest(gemm_axes(params))
from results
where benchmark like 'gemm.%';
