// Walks an array of `count` elements `passes` times. STREAM runs its statement with the index `i`,
// and with `depth`, a constant that tells apart the accesses in flight.
//
// The array is cut into chunks of DEPTH elements per item, whose accesses are in flight together.
// On a GPU neighbouring groups take neighbouring chunks; on a CPU each group takes one long run,
// which is what its prefetcher follows.

#define CHUNK (GROUP_SIZE * DEPTH)

#if ON_CPU
#define FIRST_VISIT(visits) ((visits) * GROUP / GROUPS)
#define LAST_VISIT(visits) ((visits) * (GROUP + 1) / GROUPS)
#define VISIT_STRIDE 1
#else
#define FIRST_VISIT(visits) GROUP
#define LAST_VISIT(visits) (visits)
#define VISIT_STRIDE GROUPS
#endif

#define STREAM(count, passes, statement)                                                   \
    const u32 chunks = (u32)((count + CHUNK - 1) / CHUNK);                                 \
    const u64 visits = (u64)chunks * passes, last = LAST_VISIT(visits);                    \
    u64 visit = FIRST_VISIT(visits);                                                       \
    const u32 stride = passes == 1 ? VISIT_STRIDE : VISIT_STRIDE % chunks;                 \
    u32 chunk = passes == 1 ? (u32)visit : (u32)(visit % chunks);                          \
    KEEP_LOOP for (; visit < last; visit += VISIT_STRIDE) {                                \
        const u64 start = (u64)chunk * CHUNK;                                              \
        if (start + CHUNK <= count) {                                                      \
            UNROLL for (int depth = 0; depth < DEPTH; depth++) {                           \
                const u64 i = start + ITEM + depth * GROUP_SIZE;                           \
                statement;                                                                 \
            }                                                                              \
        } else {                                                                           \
            const int depth = 0;                                                           \
            KEEP_LOOP for (u64 i = start + ITEM; i < count; i += GROUP_SIZE) statement;    \
        }                                                                                  \
        chunk += stride;                                                                   \
        if (chunk >= chunks) chunk -= chunks;                                              \
    }
