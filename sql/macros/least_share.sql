-- Between the least that a healthy H100 or H200 gave, and four fifths of the most.
create macro lake.measured_share(card) as case
    when card.benchmark in ('compute.fp32', 'compute.fp64', 'compute.int32') then 0.88
    when card.benchmark like 'matrix.%' and card.params['instruction'] = 'fastest' then 0.77
    when card.benchmark = 'memory.read' then 0.82
end;

-- The least share of its hardware's limit that a healthy card reaches at a point. Null where the limit says nothing
-- of its health: there the kernel, the card's design or its power cap holds the rate down. `card` names the row's table.
create macro lake.least_share(card, part) as case
    when part = 'host' then null
    -- Cards that copy together may share a switch by design.
    when card.params['cards'] is not null then null
    -- A T4 or a laptop never gets near its highest clock under load.
    when part <> 'link' and list_contains(card.throttle_reasons, 'power_cap') and coalesce(card.power_limit_w, 0) <= 175
        then null
    when part = 'link' then if(card.benchmark like 'transfer._2_', 0.58, null)
    -- Healthy cards of these two models have been measured, so there is no need to allow for another design.
    when card.device in ('NVIDIA H100 80GB HBM3', 'NVIDIA H200') and card.power_limit_w >= 700 and card.mig is not true
        and card.params['duration'] is null and lake.measured_share(card) is not null then lake.measured_share(card)
    -- These models run some instructions at a fraction of their architecture's rate.
    when regexp_matches(card.device, '\b(H20|H800|CMP|L40|L20|L2)\b|GTX 16|\bT[0-9]{3,4}\b')
        and (part = 'tensor' or card.benchmark = 'compute.fp64') then null
    when card.benchmark like 'matrix.%' then case
        when card.params['instruction'] = 'mma' then null
        when regexp_matches(card.device, 'GeForce|TITAN') and card.benchmark <> 'matrix.int8'
            and card.params['accumulate'] is distinct from 'fp16' then null
        else 0.58
    end
    when card.benchmark in ('compute.fp16', 'compute.bf16') and card.params['width'] = '1' then null
    when card.benchmark like 'compute.%' then 0.62
    -- Stores of wide vectors are split.
    when card.benchmark in ('memory.read', 'memory.image', 'transfer.d2d', 'vector_add.kernel')
        or (card.benchmark in ('memory.write', 'memory.copy', 'memory.triad') and card.params['width'] in ('2', '4'))
        then 0.62
end;
