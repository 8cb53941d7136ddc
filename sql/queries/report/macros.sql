-- What the report's queries share.
-- Six digits, or the whole part if that is longer. JSON has no NaN.
create temp macro brief(x) as
    case when x = 0 then 0 when isfinite(x) then round(x, greatest(0, 5 - floor(log10(abs(x))))::integer) end;

-- Rounded once, and as `compare` does it: to three digits, or to the whole part if that is longer.
create temp macro shown(x) as
    case when isfinite(x) then if(abs(x) >= 100, printf('%.0f', x::double), printf('%.2e', x::double))::double end;

create temp macro one_decimal(x) as case when isfinite(x) then round(x, 1) end;

create temp macro short_reason(reason) as left(split_part(reason, chr(10), 1), 200);

-- The series that are checked against their past, if these are not all.
create temp table searched (series varchar);

create temp table slow (device_id varchar, benchmark varchar, part varchar);

-- Of like cards, those of the lowest rank are the peers. Slow cards, and the cards that a page of evidence is about,
-- would pull the level towards their own, so they count only if there are no others.
create temp macro peer_rank(card_id, measured) as
    2 * (hash(card_id, measured) in (select hash(slow.device_id, slow.benchmark) from slow))::integer
    + (list_contains(getvariable('only'), card_id) is true)::integer;

-- Whether the rows of two tables are of one entry.
create temp macro same_entry(a, b) as a.device_id = b.device_id
    and (a.backend, a.platform, a.source) is not distinct from (b.backend, b.platform, b.source)
