-- Finds the files that the views read in the `duckdb` shell. lake/shell.py puts it into a script and fills the braces.
set timezone = 'UTC';
set parquet_metadata_cache = true;

set variable peakflow_lake = {folder};
set variable peakflow_damaged = {damaged};

create macro lake.files(pattern) as table
select array_to_string(string_split(filename, '/')[-len(string_split(pattern, '/')):], '/') as name, size
from read_blob(getvariable('peakflow_lake') || '/' || pattern);

create macro lake.paths(names) as
[getvariable('peakflow_lake') || '/' || regexp_replace(name, '[[*?]', '[\0]', 'g') for name in coalesce(names, [])];

create macro lake.name_of(path) as array_to_string(string_split(path, '/')[-3:], '/');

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
    where not list_contains(getvariable('peakflow_damaged'), name)
)
select pack, run, parse_filename(run, true) as run_id
from held left join lake.stored on stored.name = held.run and stored.size = held.size
-- Release 0.2.1 packs stray copies of runs too.
where (select count(*) = count(distinct parse_filename(run)) from held)
qualify bool_and(stored.name is not null and regexp_full_match(run, {usual_name})) over (partition by pack);

set variable peakflow_loose = (select lake.paths(list(name)) from lake.stored anti join lake.packed on name = run);

create table lake.loose as
select
    lake.name_of(filename) as name,
    not list_contains(getvariable('peakflow_damaged'), name)
    and content[-4:] = 'PAR1'::blob and contains(content[-4096:]::varchar, 'peakflow_format') as is_ours
from read_blob(getvariable('peakflow_loose'));

set variable peakflow_runs = (select lake.paths(list(name)) from lake.loose where is_ours and name like 'runs/%');

-- One row per run that is in no pack, with the file that lake/copies.py would take for the original.
create table lake.unpacked as
with opened as (
    select lake.name_of(filename) as name, min(run_id) as run_id, max(run_id) as last_run_id
    from (
        select null::varchar as filename, null::varchar as run_id where false
        union all by name
        from read_parquet(
            getvariable('peakflow_runs'),
            filename = true, union_by_name = true, hive_partitioning = false, allow_empty = true
        )
    )
    group by filename
)
select name
from opened anti join lake.packed using (run_id)
where run_id = last_run_id
qualify row_number() over (partition by run_id order by not regexp_full_match(name, {usual_name}), len(name), name) = 1;

set variable peakflow_notes = (
    select lake.paths(list(name)) || lake.paths({spares}) from lake.loose where is_ours and name like 'notes/%'
);
set variable peakflow_rows = (
    select lake.paths(list(name order by name))
    from (select pack as name from lake.packed union from lake.unpacked)
);
set variable peakflow_formats = (
    select list(error('peakflow: ' || file_name || ' has a newer format than this script reads'))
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
select 'skipping ' || name || ': another file holds its run'
from lake.loose anti join lake.unpacked using (name)
where is_ours and name like 'runs/%'
union all
select 'reading the lake in ' || getvariable('peakflow_lake');
.output
