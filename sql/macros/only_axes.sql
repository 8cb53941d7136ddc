-- A point's width and tuning axes if `tuning` is true, and otherwise the rest, which are its reading's.
create macro lake.only_axes(params, tuning_axes, tuning) as map_from_entries(list_filter(
    map_entries(params), lambda axis: (axis.key = 'width' or list_contains(tuning_axes, axis.key) is true) = tuning
));
