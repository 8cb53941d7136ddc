-- Axes as text, such as `memory=pinned size=4096`.
create macro lake.axes_text(params) as
    array_to_string([axis.key || '=' || axis.value for axis in map_entries(params)], ' ');
