-- Whether a date cannot be right, since its clock was wrong. A day's lead is allowed for mistaken time zones.
create macro lake.is_misdated(measured_at, source) as
    measured_at > now() + interval 1 day
    or (measured_at < timestamptz '2020-01-01' and source is not distinct from 'peakflow');
