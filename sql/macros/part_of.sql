-- The part that a point loads: cores, tensor, memory, link or host. `named` is the row's column `part`.
-- A benchmark that names none and is not built in is a part of its own.
create macro part_of(benchmark, params, named := null) as case
    when named is not null then named
    when benchmark like 'matrix.%' then 'tensor'
    when benchmark like 'compute.%' or benchmark = 'memory.local' then 'cores'
    when benchmark = 'gemm.kernel' then if(
        params['precision'] in ('fp32', 'complex64')
            or (params['precision'] in ('fp64', 'complex128') and params['library'] <> 'cublas'),
        'cores',
        'tensor'
    )
    -- Caches run at the cores' clock.
    when benchmark like 'memory.%' then if(try_cast(params['size'] as hugeint) < 64 << 20, 'cores', 'memory')
    when benchmark = 'transfer.d2d' then 'memory'
    -- A short vector takes as long as its launch.
    when benchmark = 'vector_add.kernel' then if(try_cast(params['size'] as hugeint) < 16 << 20, 'host', 'memory')
    when benchmark = 'transfer.peer' then 'link'
    when benchmark in ('transfer.h2d', 'transfer.d2h') then if(
        params['memory'] = 'pageable' or params['access'] = 'mapped' or try_cast(params['size'] as hugeint) < 8 << 20,
        'host',
        'link'
    )
    when benchmark = 'vector_add.readback' then if(try_cast(params['size'] as hugeint) < 2 << 20, 'host', 'link')
    when split_part(benchmark, '.', 1) in ('transfer', 'launch', 'vector_add') or benchmark = 'gemm.roundtrip' then 'host'
    else benchmark
end;
