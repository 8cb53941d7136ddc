-- What the report's queries share.
-- Six digits, or the whole part if that is longer. JSON has no NaN.
create temp macro brief(x) as
    case when x = 0 then 0 when isfinite(x) then round(x, greatest(0, 5 - floor(log10(abs(x))))::integer) end;

create temp macro short_reason(reason) as left(split_part(reason, chr(10), 1), 200);

-- Whether the rows of two tables are of one entry.
create temp macro same_entry(a, b) as a.device_id = b.device_id
    and (a.backend, a.platform, a.source) is not distinct from (b.backend, b.platform, b.source)
