// C = alpha op(A) op(B) + beta C on column-major matrices, in two stages.
//
// `pack` copies an operand into panels, [panel][k][tile], padded with zeros. Transposes, conjugates,
// offsets, leading dimensions, odd sizes and alpha all end there, so `multiply` has one fast path.
// A complex product is packed as a real one of twice the rows and depth: a + bi in A becomes
// the block [a -b; b a], and in B the column [a; b]. That takes exactly the 8mnk operations counted.

typedef TYPE Real;
typedef VECTOR(TYPE, LANES) Vec;
#define LANE(vector, lane) (((Real *)&(vector))[lane])
#define TILE_M (ITEMS_M * VECTORS_M * LANES)
#define TILE_N (ITEMS_N * COLUMNS)
#define GROUP_SIZE (ITEMS_M * ITEMS_N)

typedef struct {
    GLOBAL const Real *data;
    u64 across, along;  // strides in elements: from one row of A or column of B to the next, and along k
    u32 count, depth;   // in reals, as packed
    Real scale_re, scale_im, conjugate;
} Operand;

FUNCTION Real packed_value(Operand x, u32 i, u32 p, bool is_a) {
#if COMPLEX
    GLOBAL const Real *element = x.data + 2 * ((is_a ? i / 2 : i) * x.across + p / 2 * x.along);
    const Real a = element[0], b = x.conjugate * element[1];
    const Real re = a * x.scale_re - b * x.scale_im, im = a * x.scale_im + b * x.scale_re;
    if (is_a) return (i ^ p) % 2 == 0 ? re : i % 2 ? im : -im;
    return p % 2 ? im : re;
#else
    return x.scale_re * x.data[i * x.across + p * x.along];
#endif
}

// A group packs PACK_DEPTH steps of k of one panel, and walks memory in its own order where it can.
#define PACK(name, tile, is_a)                                                                          \
    KERNEL(PACK_ITEMS) name(GLOBAL Real *RESTRICT packed, GLOBAL const Real *RESTRICT source, u64 offset, \
                            u64 across, u64 along, u32 count, u32 depth, u32 padded_depth,              \
                            Real scale_re, Real scale_im, Real conjugate) {                             \
        const Operand x = {source + offset, across, along, count, depth, scale_re, scale_im, conjugate}; \
        const u32 panels = (count + tile - 1) / tile;                                                   \
        const u32 panel = GROUP % panels, first = panel * tile, start = GROUP / panels * PACK_DEPTH;    \
        GLOBAL Real *out = packed + ((u64)panel * padded_depth + start) * tile;                         \
        if (first + tile > count || start + PACK_DEPTH > depth) {                                       \
            for (u32 p = 0; p < PACK_DEPTH && start + p < padded_depth; p++)                            \
                for (u32 i = ITEM; i < tile; i += PACK_ITEMS)                                           \
                    out[p * tile + i] =                                                                 \
                        first + i < count && start + p < depth ? packed_value(x, first + i, start + p, is_a) : 0; \
        } else if (ON_CPU && across == 1) {                                                             \
            Operand dense = x;                                                                          \
            dense.across = 1;                                                                           \
            for (u32 p = 0; p < PACK_DEPTH; p++)                                                        \
                UNROLL for (u32 i = 0; i < tile; i++)                                                   \
                    out[p * tile + i] = packed_value(dense, first + i, start + p, is_a);                \
        } else {                                                                                        \
            for (u32 i = ITEM; i < tile; i += PACK_ITEMS)                                               \
                _Pragma("unroll 16") for (u32 p = 0; p < PACK_DEPTH; p++)                               \
                    out[p * tile + i] = packed_value(x, first + i, start + p, is_a);                    \
        }                                                                                               \
    }
PACK(pack_a, TILE_M, true)
PACK(pack_b, TILE_N, false)

// Adds beta C to a vector of sums and stores its first `rows` lanes. With beta 0, C is never read.
FUNCTION void store(GLOBAL Real *c, Vec sums, long rows, bool is_aligned, Real beta_re, Real beta_im) {
    const bool is_whole = is_aligned && rows >= LANES;
    if (beta_re != 0 || beta_im != 0) {
        Vec old = SPLAT(Vec, 0);
        if (is_whole) old = *(GLOBAL const Vec *)c;
        else UNROLL for (int lane = 0; lane < LANES; lane++) if (lane < rows) LANE(old, lane) = c[lane];
        sums = sums + SPLAT(Vec, beta_re) * old;
#if COMPLEX
        UNROLL for (int lane = 0; lane < LANES; lane++)
            LANE(sums, lane) += (lane % 2 ? beta_im : -beta_im) * LANE(old, lane ^ 1);
#endif
    }
    if (is_whole) *(GLOBAL Vec *)c = sums;
    else UNROLL for (int lane = 0; lane < LANES; lane++) if (lane < rows) c[lane] = LANE(sums, lane);
}

#define FOR_EACH_SUM UNROLL for (int column = 0; column < COLUMNS; column++) UNROLL for (int v = 0; v < VECTORS_M; v++)
#define MULTIPLY                                                                                      \
    KERNEL(GROUP_SIZE) multiply(GLOBAL Real *RESTRICT c, GLOBAL const Vec *RESTRICT a, GLOBAL const Real *RESTRICT b, \
                                u64 offset, u64 ldc, u32 m, u32 n, u32 depth, Real beta_re, Real beta_im)
#define IS_ALIGNED(c, ldc) ((u64)(c) % sizeof(Vec) == 0 && (ldc) % LANES == 0)

#if ON_CPU

// A group is one item. It keeps a panel of B in the first cache while BLOCK_M panels of A pass by from the second.
MULTIPLY {
    const u32 panels_m = (m + TILE_M - 1) / TILE_M, panels_n = (n + TILE_N - 1) / TILE_N;
    const u32 blocks_n = (panels_n + BLOCK_N - 1) / BLOCK_N;
    const u32 first_m = GROUP / blocks_n * BLOCK_M, first_n = GROUP % blocks_n * BLOCK_N;
    const bool is_aligned = IS_ALIGNED(c + offset, ldc);
    for (u32 j = first_n; j < min(first_n + BLOCK_N, panels_n); j++) {
        for (u32 i = first_m; i < min(first_m + BLOCK_M, panels_m); i++) {
            GLOBAL const Vec *a_step = a + (u64)i * depth * VECTORS_M;
            GLOBAL const Real *b_step = b + (u64)j * depth * TILE_N;
            Vec sums[COLUMNS][VECTORS_M];
            FOR_EACH_SUM sums[column][v] = SPLAT(Vec, 0);
            KEEP_LOOP for (u32 p = 0; p < depth; p += TILE_K) {
                UNROLL for (int step = 0; step < TILE_K; step++, a_step += VECTORS_M, b_step += TILE_N)
                    FOR_EACH_SUM sums[column][v] = a_step[v] * SPLAT(Vec, b_step[column]) + sums[column][v];
            }
            FOR_EACH_SUM {
                const u32 row = i * TILE_M + v * LANES, col = j * TILE_N + column;
                if (col < n) store(c + offset + row + col * ldc, sums[column][v], (long)m - row, is_aligned, beta_re, beta_im);
            }
        }
    }
}

#else

#define A_VECTORS (TILE_K * TILE_M / LANES)
#define B_VECTORS (TILE_K * TILE_N / LANES)
#define SHARE(vectors) ((vectors + GROUP_SIZE - 1) / GROUP_SIZE)
#define FOR_MY_SHARE(vectors) \
    UNROLL for (int s = 0; s < SHARE(vectors); s++) if (vectors % GROUP_SIZE == 0 || s * GROUP_SIZE + ITEM < vectors)
#define MINE (s * GROUP_SIZE + ITEM)

// The next slice of both panels travels to local memory while this one is multiplied.
#if ASYNC_COPY
FUNCTION void copy_async(LOCAL Vec *target, GLOBAL const Vec *source) {
#if ON_CUDA
    const u32 address = (u32)__cvta_generic_to_shared(target);
#else
    const u32 address = (u32)(u64)target;
#endif
    asm volatile("cp.async.cg.shared.global [%0], [%1], 16;" ::"r"(address), "l"((u64)source) : "memory");
}
#define FETCH(stage)                                                  \
    FOR_MY_SHARE(A_VECTORS) copy_async(&a_tile[stage][MINE], a_next + MINE); \
    FOR_MY_SHARE(B_VECTORS) copy_async(&b_tile[stage][MINE], b_next + MINE);
#define ARRIVE(stage) asm volatile("cp.async.wait_all;" ::: "memory");
#else
#define FETCH(stage)                                   \
    FOR_MY_SHARE(A_VECTORS) a_held[s] = a_next[MINE];  \
    FOR_MY_SHARE(B_VECTORS) b_held[s] = b_next[MINE];
#define ARRIVE(stage)                                         \
    FOR_MY_SHARE(A_VECTORS) a_tile[stage][MINE] = a_held[s];  \
    FOR_MY_SHARE(B_VECTORS) b_tile[stage][MINE] = b_held[s];
#endif

// The item's place is added to a pointer first, so that the rest of each address is a constant.
#define READ_STEP(slot, stage, step)                                                    \
    UNROLL for (int v = 0; v < VECTORS_M; v++)                                          \
        a_step[slot][v] = (a_tile[stage] + item_m)[((step) * VECTORS_M + v) * ITEMS_M]; \
    UNROLL for (int v = 0; v < COLUMNS / LANES; v++)                                    \
        b_step[slot][v] = (b_tile[stage] + item_n)[((step) * (COLUMNS / LANES) + v) * ITEMS_N];

MULTIPLY {
    LOCAL_ARRAY Vec a_tile[2][A_VECTORS], b_tile[2][B_VECTORS];
    // 32 neighbouring items form a patch of 8 by 4, which reads the fewest distinct words of local memory.
    const u32 patch = ITEM / 32;
    const u32 item_m = ITEM % 8 + patch % (ITEMS_M / 8) * 8, item_n = ITEM / 8 % 4 + patch / (ITEMS_M / 8) * 4;
    const u32 panels_m = (m + TILE_M - 1) / TILE_M, panel_m = GROUP % panels_m, panel_n = GROUP / panels_m;
    GLOBAL const Vec *a_next = a + (u64)panel_m * depth * (TILE_M / LANES);
    GLOBAL const Vec *b_next = (GLOBAL const Vec *)b + (u64)panel_n * depth * (TILE_N / LANES);
#if !ASYNC_COPY
    Vec a_held[SHARE(A_VECTORS)], b_held[SHARE(B_VECTORS)];
#endif
    Vec sums[COLUMNS][VECTORS_M], a_step[2][VECTORS_M], b_step[2][COLUMNS / LANES];
    FOR_EACH_SUM sums[column][v] = SPLAT(Vec, 0);

    FETCH(0) ARRIVE(0) BARRIER();
    READ_STEP(0, 0, 0)
    u32 stage = 0;
    KEEP_LOOP for (u32 left = depth; left > 0; left -= TILE_K) {
        if (left > TILE_K) a_next += A_VECTORS, b_next += B_VECTORS;  // the last slice is fetched twice, to spare a branch
        FETCH(stage ^ 1)
        UNROLL for (int step = 0; step < TILE_K; step++) {
            // Operands are read a step ahead, also across the change of slices.
            if (step == TILE_K - 1) {
                stage ^= 1;
                ARRIVE(stage) BARRIER();
            }
            READ_STEP((step + 1) % 2, stage, (step + 1) % TILE_K)
            FOR_EACH_SUM sums[column][v] =
                a_step[step % 2][v] * SPLAT(Vec, LANE(b_step[step % 2][column / LANES], column % LANES)) + sums[column][v];
        }
    }

    const bool is_aligned = IS_ALIGNED(c + offset, ldc);
    FOR_EACH_SUM {
        const u32 row = panel_m * TILE_M + (v * ITEMS_M + item_m) * LANES;
        const u32 col = panel_n * TILE_N + (column / LANES * ITEMS_N + item_n) * LANES + column % LANES;
        if (col < n) store(c + offset + row + col * ldc, sums[column][v], (long)m - row, is_aligned, beta_re, beta_im);
    }
}

#endif
