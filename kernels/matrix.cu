// Keeps the tensor cores busy with D += A B. MULTIPLY is one mma.sync or wgmma instruction.
//
// Each trip picks its A from a table by a list that the host drew, and applies it STEPS times, to SLICES
// different B in turn. Every warp computes the same ROWS x COLUMNS product. A and B are stored with k
// innermost, in Words: 32 bits of narrow values, or one double.

#define K_WORDS (4 * B_REGISTERS)
#define BLOCKS (COLUMNS / 8)
#define BLOCK_REGISTERS (ROWS / 8 * PAIR_REGISTERS)

// Where a lane's registers lie in A, B and D is the same for all of these instructions.
#define LANE_ROW (ITEM % 32 / 4)
#define LANE_WORD (ITEM % 4)

FUNCTION void load_a(WORD (&a)[A_REGISTERS], const WORD *table, u32 tile) {
    UNROLL for (int r = 0; r < A_REGISTERS; r++)
        a[r] = table[(tile * ROWS + LANE_ROW + r % 2 * 8) * K_WORDS + LANE_WORD + r / 2 * 4];
}

extern "C" __global__ void __launch_bounds__(GROUP_SIZE, 1)
products(SUM *RESTRICT out, const WORD *RESTRICT a_table, const WORD *RESTRICT b_slices, const u32 *RESTRICT picks,
         u32 trips) {
#if WGMMA
    // wgmma reads B from shared memory, as blocks of 8 columns by 16 bytes of k.
    __shared__ alignas(128) WORD b[SLICES * COLUMNS * K_WORDS];
    for (u32 i = ITEM; i < SLICES * COLUMNS * K_WORDS; i += GROUP_SIZE) {
        const u32 column = i / K_WORDS, word = i % K_WORDS;
        b[column / 8 * 64 + word / 4 * 32 + column % 8 * 4 + word % 4] = b_slices[i];
    }
    asm volatile("fence.proxy.async.shared::cta;" ::: "memory");
    BARRIER();
    // In units of 16 bytes: the address, the step to the next block along k, and to the next along n.
    const u64 descriptor = (__cvta_generic_to_shared(b) & 0x3FFFF) >> 4 | 8ul << 16 | 16ul << 32;
#else
    WORD b[SLICES][BLOCKS][B_REGISTERS];
    UNROLL for (int i = 0; i < SLICES * BLOCKS; i++)
        UNROLL for (int r = 0; r < B_REGISTERS; r++)
            b[i / BLOCKS][i % BLOCKS][r] = b_slices[(i * 8 + LANE_ROW) * K_WORDS + LANE_WORD + r * 4];
#endif

    SUM d[BLOCKS * BLOCK_REGISTERS] = {};
    WORD a[A_REGISTERS], next[A_REGISTERS];
    load_a(next, a_table, picks[0]);
    u32 pick = picks[1];
    KEEP_LOOP for (u32 trip = 0; trip < trips; trip++) {
        UNROLL for (int r = 0; r < A_REGISTERS; r++) a[r] = next[r];
        load_a(next, a_table, pick);
        pick = picks[trip + 2];
#if WGMMA
        asm volatile("wgmma.fence.sync.aligned;" ::: "memory");
        UNROLL for (int step = 0; step < STEPS; step++) MULTIPLY(d, a, descriptor + step % SLICES * COLUMNS * 2);
        asm volatile("wgmma.commit_group.sync.aligned; wgmma.wait_group.sync.aligned 0;" ::: "memory");
#else
        UNROLL for (int step = 0; step < STEPS; step++)
            UNROLL for (int block = 0; block < BLOCKS; block++)
                MULTIPLY((d + block * BLOCK_REGISTERS), a, b[step % SLICES][block]);
#endif
    }

    // A lane holds pairs of neighbouring columns, in two registers or, for fp16, in one.
    const u64 warp = (GROUP * GROUP_SIZE + ITEM) / 32;
    UNROLL for (int i = 0; i < BLOCKS * BLOCK_REGISTERS; i++) {
        const u32 row = LANE_ROW + i % BLOCK_REGISTERS / PAIR_REGISTERS * 8, pair = i / BLOCK_REGISTERS * 4 + LANE_WORD;
        out[((warp * ROWS + row) * (COLUMNS / 2) + pair) * PAIR_REGISTERS + i % PAIR_REGISTERS] = d[i];
    }
}
