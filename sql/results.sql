-- One row per planned point of every run.
create view results as

with stored as (
    -- Gives every column its type, also in a lake that is empty or older than the column.
    select * from lake.no_rows

    union all by name

    select *
    from read_parquet(lake.run_files(), union_by_name = true, hive_partitioning = false, allow_empty = true)
)

-- With no file to read, DuckDB makes up a column of this name.
select columns(lambda name: name <> 'empty') from stored;
