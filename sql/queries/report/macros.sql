-- What the report's queries share.
-- Six digits, or the whole part if that is longer. JSON has no NaN.
create temp macro brief(x) as
    case when x = 0 then 0 when isfinite(x) then round(x, greatest(0, 5 - floor(log10(abs(x))))::integer) end;

-- Rounded once, and as `compare` does it: to three digits, or to the whole part if that is longer.
create temp macro shown(x) as
    case when isfinite(x) then if(abs(x) >= 100, printf('%.0f', x::double), printf('%.2e', x::double))::double end;

create temp macro short_reason(reason) as left(split_part(reason, chr(10), 1), 200);

-- The series that are checked against their past, if these are not all.
create temp table searched (series varchar);

-- Whether the rows of two tables are of one entry.
create temp macro same_entry(a, b) as a.device_id = b.device_id
    and (a.backend, a.platform, a.source) is not distinct from (b.backend, b.platform, b.source)
