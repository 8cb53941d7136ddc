// One pass of the memory test over one buffer, which holds the test's elements from number `first` on.
//
// An element's pattern is a one-to-one function of its number, so data at a wrong address never matches.

#define MIXER 0x9E3779B97F4A7C15ul

typedef struct __attribute__((aligned(16))) {
    u64 low, high;
} Element;

FUNCTION u64 pattern(u64 word, u64 seed) {
    const u64 mixed = (word + seed) * MIXER;
    return mixed ^ mixed >> 32;
}

#if ON_CPU
#define FOR_EACH_ELEMENT for (u64 i = count * GROUP / GROUPS; i < count * (GROUP + 1) / GROUPS; i++)
#else
#define FOR_EACH_ELEMENT for (u64 i = (u64)GROUP * GROUP_SIZE + ITEM; i < count; i += (u64)GROUPS * GROUP_SIZE)
#endif

// `flip` has all bits set for the inverse.
KERNEL(GROUP_SIZE) write_pattern(GLOBAL Element *RESTRICT data, u64 count, u64 first, u64 seed, u64 flip) {
    FOR_EACH_ELEMENT {
        const Element element = {pattern(2 * (first + i), seed) ^ flip, pattern(2 * (first + i) + 1, seed) ^ flip};
        data[i] = element;
    }
}

// Each item has a record of four numbers: the words that matched, those that did not, the lowest of these, and its wrong
// bits. Matches are counted so that a pass which never ran cannot succeed.
KERNEL(GROUP_SIZE) compare_pattern(GLOBAL const Element *RESTRICT data, u64 count, u64 first, u64 seed, u64 flip,
                                   GLOBAL u64 *RESTRICT records) {
    GLOBAL u64 *record = records + 4 * ((u64)GROUP * GROUP_SIZE + ITEM);
    u64 matches = 0;
#define COMPARE(found, word)                                                         \
    {                                                                                \
        const u64 bits = found ^ flip ^ pattern(word, seed);                         \
        if (!bits) matches++;                                                        \
        else if (!record[1]++ || word < record[2]) record[2] = word, record[3] = bits; \
    }
    FOR_EACH_ELEMENT {
        const Element element = data[i];
        COMPARE(element.low, 2 * (first + i))
        COMPARE(element.high, 2 * (first + i) + 1)
    }
    record[0] += matches;
}
