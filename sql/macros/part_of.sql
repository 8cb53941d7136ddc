-- The part that a point loads: cores, tensor, memory, link, fabric or host. `named` is the row's column `part`.
-- A benchmark that names none, and is neither built in nor a known tool's, is a part of its own.
create macro part_of(benchmark, params, named := null) as case
    when named is not null then named
    when benchmark like 'matrix.%' then 'tensor'
    when benchmark like 'compute.%' or benchmark = 'memory.local' then 'cores'
    when benchmark = 'gemm.kernel' then if(
        coalesce(params['precision'], 'fp32') in ('fp32', 'complex64')
            or (params['precision'] in ('fp64', 'complex128') and params['library'] is distinct from 'cublas'),
        'cores',
        'tensor'
    )
    when benchmark = 'burn' then if(params['precision'] in ('fp32', 'fp64'), 'cores', 'tensor')
    when benchmark = 'memory.test' then 'memory'
    -- Caches run at the cores' clock.
    when benchmark like 'memory.%' then if(try_cast(params['size'] as hugeint) < 64 << 20, 'cores', 'memory')
    -- A short copy or vector takes as long as its launch.
    when benchmark in ('transfer.d2d', 'vector_add.kernel') then
        if(try_cast(params['size'] as hugeint) < 16 << 20, 'host', 'memory')
    when benchmark = 'transfer.peer' then if(try_cast(params['size'] as hugeint) < 8 << 20, 'host', 'link')
    -- An import gives a tool's large buffer a nominal size, so a copy with no size may be small.
    when benchmark in ('transfer.h2d', 'transfer.d2h', 'bandwidthtest.h2d_sum', 'bandwidthtest.d2h_sum') then if(
        params['memory'] = 'pageable' or params['access'] = 'mapped'
            or coalesce(try_cast(params['size'] as hugeint), 0) < 8 << 20,
        'host',
        'link'
    )
    when benchmark = 'vector_add.readback' then if(try_cast(params['size'] as hugeint) < 2 << 20, 'host', 'link')
    when split_part(benchmark, '.', 1) in ('transfer', 'launch', 'vector_add') or benchmark = 'gemm.roundtrip'
        then 'host'
    when benchmark = 'bandwidthtest.d2d_sum' then 'memory'
    when benchmark like 'nvbandwidth.%' then case
        when benchmark like '%device_local%' then 'memory'
        when benchmark like '%host%' or benchmark like '%latency%' then 'host'
        else 'link'  -- from GPU to GPU
    end
    -- The size is that of one of its three arrays. Managed memory may stay on the host.
    when benchmark like 'babelstream.%' then
        if(try_cast(params['size'] as hugeint) < 64 << 20 or params['memory'] is not null, 'host', 'memory')
    when benchmark like 'nccl.%' then if(try_cast(params['size'] as hugeint) < 8 << 20, 'host', 'fabric')
    when benchmark like 'clpeak.%' then case
        when regexp_matches(benchmark, 'transfer|launch') then 'host'
        when regexp_matches(benchmark, 'global_memory|image_memory') or params['metric'] = 'DRAM' then 'memory'
        when regexp_matches(benchmark, 'matrix|coopmat|wmma|mfma|smfmac') then 'tensor'
        when regexp_matches(benchmark, 'blas|gemm|onemkl') then
            if(params['metric'] in ('fp32', 'fp64'), 'cores', 'tensor')
        when regexp_matches(benchmark, 'compute|local_memory|cache|memory_latency') then 'cores'
        else benchmark
    end
    else benchmark
end;
