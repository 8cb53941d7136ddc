-- One row per machine or card that has results from after it was retired.
select distinct subject from notes join latest on subject in ('machine ' || machine, 'device ' || device_id)
where kind = 'retire' and in_force and measured_at > noted_at and date_is_guess is not true order by subject
