// Sums an image of four 32-bit channels. Groups take patches in turn, as images are stored in patches too.

#if ON_CUDA
#define IMAGE u64
FUNCTION u32 texel_sum(IMAGE image, int x, int y) {
    u32 r, g, b, a;
    asm("tex.2d.v4.u32.s32 {%0, %1, %2, %3}, [%4, {%5, %6}];"
        : "=r"(r), "=r"(g), "=r"(b), "=r"(a) : "l"(image), "r"(x), "r"(y));
    return r + g + b + a;
}
#else
#define IMAGE __read_only image2d_t
FUNCTION u32 texel_sum(IMAGE image, int x, int y) {
    const sampler_t exact = CLK_NORMALIZED_COORDS_FALSE | CLK_ADDRESS_NONE | CLK_FILTER_NEAREST;
    const uint4 texel = read_imageui(image, exact, (int2)(x, y));
    return texel.x + texel.y + texel.z + texel.w;
}
#endif

#define ITEMS_Y (GROUP_SIZE / ITEMS_X)
#define PATCH_X (ITEMS_X * STEPS_X)
#define PATCH_Y (ITEMS_Y * STEPS_Y)

KERNEL(GROUP_SIZE) read_image(GLOBAL u32 *RESTRICT sums, IMAGE image, u32 rows) {
    u32 sum = 0;
    KEEP_LOOP for (u32 patch = GROUP; patch < rows / PATCH_Y * (COLUMNS / PATCH_X); patch += GROUPS) {
        const int x = patch % (COLUMNS / PATCH_X) * PATCH_X + ITEM % ITEMS_X;
        const int y = patch / (COLUMNS / PATCH_X) * PATCH_Y + ITEM / ITEMS_X;
        _Pragma("unroll 8") for (int step = 0; step < STEPS_X * STEPS_Y; step++)
            sum += texel_sum(image, x + step % STEPS_X * ITEMS_X, y + step / STEPS_X * ITEMS_Y);
    }
    sums[GROUP * GROUP_SIZE + ITEM] = sum;
}
