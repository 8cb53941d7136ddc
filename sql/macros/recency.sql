-- The key by which the newest row is the greatest. A guessed date counts as older than any known date, and one in the
-- future as older still. A clock that was behind needs no rule, since its rows are the oldest as they are.
create macro lake.date_rank(date_is_guess, measured_at) as
    case when lake.is_misdated(measured_at, null) then 0 when date_is_guess then 1 else 2 end::tinyint;

create macro lake.recency
    (date_is_guess, measured_at) as (lake.date_rank(date_is_guess, measured_at), measured_at),
    (date_is_guess, measured_at, tiebreak) as (lake.date_rank(date_is_guess, measured_at), measured_at, tiebreak);
