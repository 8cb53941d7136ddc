// Compares product number `product` with the reference, and overwrites it, so that the next cannot pass by doing nothing.
//
// Each item has a record of three numbers: the elements that matched, those that did not, and the first such product.

typedef struct __attribute__((aligned(16))) {
    u64 low, high;
} Element;

KERNEL(GROUP_SIZE) compare_product(GLOBAL Element *RESTRICT result, GLOBAL const Element *RESTRICT reference, u64 count,
                                   u64 product, GLOBAL u64 *RESTRICT records) {
    GLOBAL u64 *record = records + 3 * ((u64)GROUP * GROUP_SIZE + ITEM);
    u64 matches = 0;
    for (u64 i = (u64)GROUP * GROUP_SIZE + ITEM; i < count; i += (u64)GROUPS * GROUP_SIZE) {
        const Element found = result[i], expected = reference[i], inverse = {~expected.low, ~expected.high};
        result[i] = inverse;
        if (found.low == expected.low && found.high == expected.high) matches++;
        else if (!record[1]++) record[2] = product;
    }
    record[0] += matches;
}
