-- One row per distinct layout of columns among some Parquet files, with the path of a file that has it.
select any_value(file_name)
from (
    select file_name, sum(hash(column_id, name, duckdb_type, num_children)) as layout
    from parquet_schema({files})
    group by file_name
)
group by layout
