-- A point's axes but one.
create macro lake.without_axis(params, name) as
    map_from_entries(list_filter(map_entries(params), lambda axis: axis.key <> name));
