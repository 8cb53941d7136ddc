KERNEL(64) double_up(GLOBAL float *out, GLOBAL const float *in, u32 size) {
    const u32 i = GROUP * 64 + ITEM;
    if (i < size) out[i] = FACTOR * in[i];
}

KERNEL(1) count_up(GLOBAL u32 *count) { *count += 1; }
