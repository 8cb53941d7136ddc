// Walks an array of `count` elements `passes` times. STREAM runs its statement with the index `i`,
// and with `depth`, a constant that tells apart the accesses in flight.
//
// The array is cut into chunks of DEPTH elements per item, whose accesses are in flight together.
// On a GPU neighbouring groups take neighbouring chunks; on a CPU each group takes one long run,
// which is what its prefetcher follows.
//
// On a GPU each pass is shifted by a pseudo-random number of chunks. In a fixed order a group would come back to a few
// chunks that its own cache holds, or fall into step behind another group and be served what that one fetched.

#define CHUNK (GROUP_SIZE * DEPTH)

#if ON_CPU
#define FIRST_VISIT(visits) ((visits) * GROUP / GROUPS)
#define LAST_VISIT(visits) ((visits) * (GROUP + 1) / GROUPS)
#define VISIT_STRIDE 1
#define SHIFT(lap, chunks) 0
#else
#define FIRST_VISIT(visits) GROUP
#define LAST_VISIT(visits) (visits)
#define VISIT_STRIDE GROUPS
#define SHIFT(lap, chunks) (u32)((u64)(lap * lap * 0x9E3779B1u) * chunks >> 32)
#endif

#define STREAM(count, passes, statement)                                                   \
    const u32 chunks = (u32)((count + CHUNK - 1) / CHUNK);                                 \
    const u64 visits = (u64)chunks * passes, last = LAST_VISIT(visits);                    \
    u64 visit = FIRST_VISIT(visits);                                                       \
    const u32 stride = passes == 1 ? VISIT_STRIDE : VISIT_STRIDE % chunks;                 \
    const u32 lap_stride = passes == 1 ? 0 : VISIT_STRIDE / chunks;                        \
    u32 lap = passes == 1 ? 0 : (u32)(visit / chunks), place = (u32)visit - lap * chunks;  \
    KEEP_LOOP for (; visit < last; visit += VISIT_STRIDE) {                                \
        const u32 shifted = place + SHIFT(lap, chunks);                                    \
        const u64 start = (u64)(shifted < chunks ? shifted : shifted - chunks) * CHUNK;    \
        if (start + CHUNK <= count) {                                                      \
            UNROLL for (int depth = 0; depth < DEPTH; depth++) {                           \
                const u64 i = start + ITEM + depth * GROUP_SIZE;                           \
                statement;                                                                 \
            }                                                                              \
        } else {                                                                           \
            const int depth = 0;                                                           \
            KEEP_LOOP for (u64 i = start + ITEM; i < count; i += GROUP_SIZE) statement;    \
        }                                                                                  \
        place += stride, lap += lap_stride;                                                \
        if (place >= chunks) place -= chunks, lap++;                                       \
    }
