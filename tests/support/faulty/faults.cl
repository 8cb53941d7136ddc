// Counts to `repeats`, unless FAULT breaks that.
KERNEL(1) count(u32 repeats, GLOBAL volatile u32 *out) {
    out[0] = 0;
    for (u32 i = 0; i < repeats; i++) out[0] += 1;
    FAULT;
}
