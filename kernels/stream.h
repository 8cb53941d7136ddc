// Walks an array of `count` elements `passes` times. STREAM runs its statement with the index `i`,
// and with `depth`, a constant that tells apart the accesses in flight.
//
// The array is cut into chunks of DEPTH elements per item, whose accesses are in flight together.
// On a GPU neighbouring groups take neighbouring chunks; on a CPU each group takes one long run,
// which is what its prefetcher follows.
//
// On a GPU each pass is shifted by a pseudo-random number of chunks. In a fixed order a group would come back to a few
// chunks that its own cache holds, or fall into step behind another group and be served what that one fetched.
// Its loop counts in 32 bits, as more arithmetic would hold back the first cache.

#define CHUNK (GROUP_SIZE * DEPTH)

#if ON_CPU
#define FIRST_VISIT(visits) ((visits) * GROUP / GROUPS)
#define HAS_MORE(passes) (visit < visits * (GROUP + 1) / GROUPS)
#define VISIT_STRIDE 1
#define SHIFT 0
#else
#define FIRST_VISIT(visits) GROUP
#define HAS_MORE(passes) (lap < passes)
#define VISIT_STRIDE GROUPS
#define SHIFT (u32)((u64)(lap * lap * 0x9E3779B1u) * chunks >> 32)
#endif

// `place` is the visit's rank within pass number `lap`. A single pass needs no division.
#define STREAM(count, passes, statement)                                                   \
    const u32 chunks = (u32)((count + CHUNK - 1) / CHUNK), whole = (u32)(count / CHUNK);   \
    const u32 lap_stride = passes == 1 ? 0 : VISIT_STRIDE / chunks;                        \
    const u32 stride = VISIT_STRIDE - lap_stride * chunks;                                 \
    const u64 visits = (u64)chunks * passes;                                               \
    u64 visit = FIRST_VISIT(visits);                                                       \
    u32 lap = passes == 1 ? visit >= chunks : (u32)(visit / chunks);                       \
    u32 place = (u32)visit - lap * chunks;                                                 \
    KEEP_LOOP for (; HAS_MORE(passes); visit += VISIT_STRIDE) {                            \
        const u32 shifted = place + SHIFT, chunk = min(shifted, shifted - chunks);         \
        const u64 start = (u64)chunk * CHUNK;                                              \
        if (chunk < whole) {                                                               \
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
