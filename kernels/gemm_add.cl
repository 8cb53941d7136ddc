// C = beta C + sums over `count` elements, for a C that arrives after its product was begun.

KERNEL(GROUP_SIZE) add_sums(GLOBAL TYPE *RESTRICT c, GLOBAL const TYPE *RESTRICT sums, u64 first, u64 count,
                            TYPE beta_re, TYPE beta_im) {
    for (u64 i = first + (u64)GROUP * GROUP_SIZE + ITEM; i < first + count; i += (u64)GROUPS * GROUP_SIZE) {
#if COMPLEX
        const TYPE re = c[2 * i], im = c[2 * i + 1];
        c[2 * i] = beta_re * re - beta_im * im + sums[2 * i];
        c[2 * i + 1] = beta_re * im + beta_im * re + sums[2 * i + 1];
#else
        c[i] = beta_re * c[i] + sums[i];
#endif
    }
}
