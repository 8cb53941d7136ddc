-- Equal for cards that should give equal values. A slice of a GPU, or a CPU with fewer cores, goes by the name of
-- a whole one.
create macro like_cards(device, compute_units, mig, backend, platform, source, method) as
    hash(device, compute_units, mig is true, backend, platform, source, method);
