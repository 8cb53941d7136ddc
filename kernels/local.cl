// Reads local memory in vectors of WIDTH words. Neighbouring items read neighbouring vectors, and
// the window moves with every trip, so that no value can stay in a register.

typedef VECTOR(uint, WIDTH) Words;

KERNEL(GROUP_SIZE) read_local(GLOBAL Words *RESTRICT sums, GLOBAL const Words *RESTRICT values, u32 trips) {
    LOCAL_ARRAY Words tile[LENGTH];
    for (u32 i = ITEM; i < LENGTH; i += GROUP_SIZE) tile[i] = values[i];
    BARRIER();
    Words parts[SUMS], sum = SPLAT(Words, 0);
    UNROLL for (int part = 0; part < SUMS; part++) parts[part] = sum;
    KEEP_LOOP for (u32 trip = 0; trip < trips; trip++) {
        LOCAL const Words *window = tile + ITEM + trip % WINDOWS * STRIDE;
        UNROLL for (int step = 0; step < STEPS; step++)
            parts[step % SUMS] = parts[step % SUMS] + window[step * STRIDE];
    }
    UNROLL for (int part = 0; part < SUMS; part++) sum = sum + parts[part];
    sums[GROUP * GROUP_SIZE + ITEM] = sum;
}
