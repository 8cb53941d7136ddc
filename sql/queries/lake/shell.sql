-- Finds the files that the views read in the `duckdb` shell. lake/shell.py puts it into init.sql and fills the braces.
set timezone = 'UTC';
set parquet_metadata_cache = true;

-- A script cannot know its own folder. It tries the current one, then the path at which it was written.
set variable peakflow_lake = (
    select if(count(*) > 0, '.', {lake}) from read_text('init.sql') where starts_with(content, '-- Written by peakflow')
);

create macro lake.files(pattern) as table
select array_to_string(string_split(filename, '/')[-len(string_split(pattern, '/')):], '/') as name, size
from read_blob(getvariable('peakflow_lake') || '/' || pattern);

create macro lake.paths(names) as
[getvariable('peakflow_lake') || '/' || regexp_replace(name, '[[*?]', '[\0]', 'g') for name in coalesce(names, [])];

create table lake.stored as from lake.files('runs/*/*.parquet') union all from lake.files('notes/*/*.parquet');

-- One row per run of each pack that is current, as `Pack.is_current` in lake/index.py defines it.
create table lake.packed as
with listed as (
    select unnest(from_json(
        content -> 'packs', '[{{"name": "varchar", "size": "bigint", "holds": "map(varchar, bigint)"}}]'
    ), recursive := true)
    from read_text(getvariable('peakflow_lake') || '/packs/index.json')
    where if(json_valid(content), content ->> 'peakflow_format', null) = '{format}'
),
held as (
    select name as pack, unnest(map_keys(holds)) as run, unnest(map_values(holds)) as size
    from listed semi join lake.files('packs/*.parquet') using (name, size)
)
select pack, run
from held left join lake.stored on stored.name = held.run and stored.size = held.size
where (select count(*) = count(distinct run) from held)
qualify count(stored.name) over (partition by pack) = count(*) over (partition by pack);

set variable peakflow_loose = (select lake.paths(list(name)) from lake.stored anti join lake.packed on name = run);

create table lake.loose as
select
    array_to_string(string_split(filename, '/')[-3:], '/') as name,
    content[-4:] = 'PAR1'::blob and contains(content[-4096:]::varchar, 'peakflow_format') as is_ours
from read_blob(getvariable('peakflow_loose'));

set variable peakflow_notes = (select lake.paths(list(name)) from lake.loose where is_ours and name like 'notes/%');
set variable peakflow_rows = (
    select lake.paths(list(name order by name))
    from (select pack as name from lake.packed union select name from lake.loose where is_ours and name like 'runs/%')
);
set variable peakflow_formats = (
    select list(error('peakflow: ' || file_name || ' has a newer format than this init.sql reads'))
    from query(if(
        len(getvariable('peakflow_rows')) = 0,
        'select null::varchar as file_name, null::blob as key, null::blob as value',
        'from parquet_kv_metadata(getvariable(''peakflow_rows''))'
    ))
    where key = 'peakflow_format' and coalesce(try_cast(value::varchar as integer) > {format}, true)
);
{file_lists}

.output stderr
select 'skipping ' || name || ': it is damaged or foreign' as peakflow from lake.loose where not is_ours
union all
select 'reading the lake in ' || getvariable('peakflow_lake');
.output
