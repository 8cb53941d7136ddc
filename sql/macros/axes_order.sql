-- The key that sorts points by their axes, and numbers as numbers, so that 4096 comes before 16384.
create macro lake.axes_order(params) as
    [(axis.key, try_cast(axis.value as double), axis.value) for axis in map_entries(params)];
