"""The lake's `init.sql`, which gives the stock `duckdb` shell the views with no peakflow installed."""

import glob

from peakflow.lake import views
from peakflow.lake.index import INDEX
from peakflow.lake.location import Lake
from peakflow.lake.schema import FORMAT_KEY, FORMAT_VERSION

INIT_FILE = "init.sql"


def write_init_file(lake: Lake) -> None:
    content = _script(lake).encode()
    if lake.read(INIT_FILE) != content:
        lake.write(INIT_FILE, content)


def _script(lake: Lake) -> str:
    # It mirrors snapshot.py, as far as SQL can. A script cannot know its own folder, hence the two places.
    rows = "getvariable('peakflow_rows')"
    lists = {"history": rows, "recent": rows, "notes": "getvariable('peakflow_notes')"}
    return f"""\
-- Written by peakflow, which replaces it. Use: duckdb -init LAKE/{INIT_FILE}
-- In a lake's folder it reads that lake, so a copy works too. It sees the runs that are there as it starts.
set timezone = 'UTC';
set parquet_metadata_cache = true;
set variable peakflow_lake = (
    select if(count(*) > 0, '.', {views.quote(glob.escape(lake.url))})
    from read_text('{INIT_FILE}')
    where starts_with(content, '-- Written by peakflow')
);
{views.foundation()}
{views.definitions()}
create macro lake.files(pattern) as table
select array_to_string(string_split(filename, '/')[-len(string_split(pattern, '/')):], '/') as name, size
from read_blob(getvariable('peakflow_lake') || '/' || pattern);

create macro lake.paths(names) as
[getvariable('peakflow_lake') || '/' || regexp_replace(name, '[[*?]', '[\\0]', 'g') for name in coalesce(names, [])];

create table lake.stored as
from lake.files('runs/*/*.parquet') union all from lake.files('notes/*/*.parquet');

-- A pack counts only while it is whole and runs/ has each of its runs as it was.
create table lake.packed as
with listed as (
    select unnest(from_json(
        content -> 'packs', '[{{"name": "varchar", "size": "bigint", "holds": "map(varchar, bigint)"}}]'
    ), recursive := true)
    from read_text(getvariable('peakflow_lake') || '/{INDEX}')
    where if(json_valid(content), content ->> '{FORMAT_KEY}', null) = '{FORMAT_VERSION}'
),
held as (
    select name as pack, unnest(map_keys(holds)) as run, unnest(map_values(holds)) as size
    from listed
    semi join lake.files('packs/*.parquet') using (name, size)
)
select pack, run
from held
left join lake.stored on stored.name = held.run and stored.size = held.size
qualify count(stored.name) over (partition by pack) = count(*) over (partition by pack);

set variable peakflow_loose = (select lake.paths(list(name)) from lake.stored anti join lake.packed on name = run);

create table lake.loose as
select
    array_to_string(string_split(filename, '/')[-3:], '/') as name,
    content[-4:] = 'PAR1'::blob and contains(content[-4096:]::varchar, '{FORMAT_KEY}') as is_ours
from read_blob(getvariable('peakflow_loose'));

set variable peakflow_notes = (select lake.paths(list(name)) from lake.loose where is_ours and name like 'notes/%');
set variable peakflow_rows = (
    select lake.paths(list(name order by name))
    from (select pack as name from lake.packed union select name from lake.loose where is_ours and name like 'runs/%')
);
set variable peakflow_formats = (
    select list(error('peakflow: ' || file_name || ' has a newer format than this {INIT_FILE} reads'))
    from query(if(
        len(getvariable('peakflow_rows')) = 0,
        'select null::varchar as file_name, null::blob as key, null::blob as value',
        'from parquet_kv_metadata(getvariable(''peakflow_rows''))'
    ))
    where key = '{FORMAT_KEY}' and coalesce(try_cast(value::varchar as integer) > {FORMAT_VERSION}, true)
);
{views.pointing_at(lists)}

.output stderr
select 'skipping ' || name || ': it is damaged or foreign' as peakflow from lake.loose where not is_ours
union all
select 'reading the lake in ' || getvariable('peakflow_lake');
.output
"""
