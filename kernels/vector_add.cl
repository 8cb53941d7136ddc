// out = a + b, in vectors of WIDTH values and then one by one for what is left over.
#include "stream.h"

typedef VECTOR(TYPE, WIDTH) Values;

KERNEL(GROUP_SIZE) vector_add(u64 elements, GLOBAL Values *RESTRICT out, GLOBAL const Values *RESTRICT a,
                              GLOBAL const Values *RESTRICT b) {
    const u64 vectors = elements / WIDTH;
    STREAM(vectors, 1, out[i] = a[i] + b[i])
    if (GROUP == 0) {
        for (u64 i = vectors * WIDTH + ITEM; i < elements; i += GROUP_SIZE)
            ((GLOBAL TYPE *)out)[i] = ((GLOBAL const TYPE *)a)[i] + ((GLOBAL const TYPE *)b)[i];
    }
}
