-- Deletes the rows of `staged` that the lake already has as measurements or from logs.
delete from staged where import_key in (
    select {row_key} from lake.read_rows({history})
    where measured_at in (select measured_at from staged)
        and starts_with(import_key, 'row:') is not true
        and run_id not in (select unnest({replaced}))
)
