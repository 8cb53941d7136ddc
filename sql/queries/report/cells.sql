-- One row per reading: lists with one item per entry. The marks are those of `peakflow compare`, and = for the best.
select
    r, list(e) as e, list(shown(value)) as value,
    list(if(isfinite(ratio), if(ratio < 0.01, printf('%.0e', ratio), printf('%.2f', ratio))::double, null)) as ratio,
    list(round(brief(noise_pct), 2)) as noise, list(try_cast(width as integer)) as width,
    list(concat(
        if(within_noise, '~', ''), if(is_old, '*', ''), if(other_method, '^', ''),
        if(failed_widths is not null, '!', ''), if(is_reference, '=', '')
    )) as marks,
    list([e::varchar, status, short_reason(reason)]) filter (where status <> 'ok') as absent
from comparison() as compared
join entries using (entry)
join readings using (reading)
group by r
order by r
