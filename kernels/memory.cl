// Streams through device memory in vectors of WIDTH 32-bit values.
#include "stream.h"

typedef VECTOR(uint, WIDTH) Words;
typedef VECTOR(float, WIDTH) Floats;

// A line that two cores write travels between their caches, so on a CPU a group writes the same part in every pass.
#if ON_CPU
#define WRITING(count, passes, statement) KEEP_LOOP for (u32 pass = 0; pass < passes; pass++) { STREAM(count, 1, statement) }
#else
#define WRITING STREAM
#endif

KERNEL(GROUP_SIZE) stream_read(u64 count, u32 passes, GLOBAL u32 *RESTRICT sums, GLOBAL const Words *RESTRICT a) {
    Words parts[SUMS], sum = SPLAT(Words, 0);
    UNROLL for (int part = 0; part < SUMS; part++) parts[part] = sum;
    STREAM(count, passes, parts[depth % SUMS] = parts[depth % SUMS] + a[i])
    UNROLL for (int part = 0; part < SUMS; part++) sum = sum + parts[part];
    u32 total = 0;
    UNROLL for (int lane = 0; lane < WIDTH; lane++) total += ((u32 *)&sum)[lane];
    sums[GROUP * GROUP_SIZE + ITEM] = total;
}

// The values repeat after WRITE_PERIOD vectors, which is far beyond what memory compression sees.
KERNEL(GROUP_SIZE) stream_write(u64 count, u32 passes, GLOBAL Words *RESTRICT out, GLOBAL const Words *RESTRICT seed) {
    const Words lanes = *seed;
    WRITING(count, passes, out[i] = lanes ^ SPLAT(Words, ((u32)i % WRITE_PERIOD) * WRITE_MIXER))
}

KERNEL(GROUP_SIZE) stream_copy(u64 count, u32 passes, GLOBAL Words *RESTRICT out, GLOBAL const Words *RESTRICT a) {
    WRITING(count, passes, out[i] = a[i])
}

KERNEL(GROUP_SIZE) stream_triad(u64 count, u32 passes, GLOBAL Floats *RESTRICT out, GLOBAL const Floats *RESTRICT a,
                                GLOBAL const Floats *RESTRICT b, float scale) {
    WRITING(count, passes, out[i] = a[i] + SPLAT(Floats, scale) * b[i])
}
