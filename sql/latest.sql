-- One row per series: its newest, of any status.
create view latest as

select *
from results
qualify row_number() over (partition by series order by measured_at desc, run_id desc) = 1;
