-- The table `trips`: one row per entry, product `p` and memory mode, under the newest method. Gives the products.
create temp table trips as
select e, dense_rank() over (order by m desc, product) - 1 as p, trip.*
from (
    select *, struct_pack(
        library, precision, m, n, k, "order", trans_a, trans_b, lda, ldb, ldc, offset_a, offset_b, offset_c, alpha,
        beta, duration_s
    ) as product
    from round_trips
) as trip
join entries on same_entry(entries, trip)
where status <> 'unsupported'
qualify method is not distinct from arg_max_null(method, lake.recency(false, trip.measured_at))
    over (partition by e, product);

select product from trips group by p, product order by p
