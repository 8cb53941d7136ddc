-- Equal for cards that should give equal values. The name is not enough: a MIG slice, or a CPU with fewer cores,
-- has the name of the whole device.
create macro like_cards(device, compute_units, mig, backend, platform, source, method) as
    hash(device, compute_units, mig is true, backend, platform, source, method);
