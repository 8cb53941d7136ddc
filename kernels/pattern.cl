// Fills and checks a large buffer with repeats of a short block that the host made.

// Each group takes whole repeats, so no index needs a division.
#define FOR_EACH_WORD(statement)                                                       \
    for (u64 start = (u64)GROUP * period; start < words; start += (u64)GROUPS * period) { \
        const u32 length = words - start < period ? (u32)(words - start) : period;     \
        for (u64 i = ITEM; i < length; i += GROUP_SIZE) statement;                     \
    }

KERNEL(GROUP_SIZE) fill(GLOBAL u32 *RESTRICT data, u64 words, GLOBAL const u32 *RESTRICT block, u32 period) {
    FOR_EACH_WORD(data[start + i] = block[i])
}

// Matches are counted, not mismatches, so that a check which never ran cannot pass.
KERNEL(GROUP_SIZE) count_matches(GLOBAL const u32 *RESTRICT data, u64 words, GLOBAL const u32 *RESTRICT block,
                                 u32 period, GLOBAL u32 *RESTRICT counts) {
    u32 count = 0;
    FOR_EACH_WORD(count += data[start + i] == block[i])
    counts[GROUP * GROUP_SIZE + ITEM] = count;
}
