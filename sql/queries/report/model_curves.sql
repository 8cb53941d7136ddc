-- One row per model and kind of copy or stream: the median and range of its cards at each size.
select c, model, min(e) as e, max(cards) as cards, list(size_bytes) as size, list(brief(rate)) as rate,
    list(brief(least)) as least, list(brief(most)) as most
from (
    select c, model, size_bytes, min(e) as e, count(*) as cards, median(gb_s) as rate, min(gb_s) as least,
        max(gb_s) as most
    from curve_points group by all
)
group by all order by e
