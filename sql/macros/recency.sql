-- The key by which the newest row is the greatest. A guessed date counts as older than any known date.
create macro lake.recency
    (date_is_guess, measured_at) as (date_is_guess is not true, measured_at),
    (date_is_guess, measured_at, tiebreak) as (date_is_guess is not true, measured_at, tiebreak);
