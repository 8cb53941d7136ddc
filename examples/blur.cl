// The mean of each three neighbours. An item does PER_ITEM outputs, a group's width apart.

KERNEL(GROUP_SIZE) blur(GLOBAL float *RESTRICT out, GLOBAL const float *RESTRICT in, u64 size) {
    UNROLL for (int step = 0; step < PER_ITEM; step++) {
        const u64 i = ((u64)GROUP * PER_ITEM + step) * GROUP_SIZE + ITEM;
        if (i < size) out[i] = (in[i] + in[i + 1] + in[i + 2]) * (1.0f / 3);
    }
}
