-- Equal for the rows of peers: like cards that measure the same thing. `card` is the name of the row's table.
create macro lake.peers(card, measured) as hash(
    like_cards(card.device, card.compute_units, card.mig, card.backend, card.platform, card.source, card.method),
    -- A log that names no device may be from any model.
    if(card.device = lake.unnamed_device(), card.device_id, null),
    measured
);
