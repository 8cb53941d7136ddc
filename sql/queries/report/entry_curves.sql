-- One row per entry and kind of copy or stream: its bandwidth at each size.
select c, e, model, list(size_bytes) as size, list(brief(gb_s)) as rate from curve_points group by all
