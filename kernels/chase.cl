// A random cycle through nodes that each lie on a cache line of their own, NODE_WORDS apart.

// Nodes are written in the order of the cycle, which leaves the caches as a lap would.
KERNEL(GROUP_SIZE) link_nodes(GLOBAL u32 *RESTRICT nodes, GLOBAL const u32 *RESTRICT order, u32 count) {
    const u32 i = GROUP * GROUP_SIZE + ITEM;
    if (i < count) nodes[(u64)order[i] * NODE_WORDS] = order[i + 1 == count ? 0 : i + 1];
}

// Each launch goes on from where the last one stopped, or it would find its whole path in a cache.
KERNEL(1) chase(GLOBAL u32 *sum, GLOBAL u32 *position, GLOBAL const u32 *nodes, u32 trips) {
    u32 node = *position, visited = 0;
    KEEP_LOOP for (u32 trip = 0; trip < trips; trip++) {
        UNROLL for (int hop = 0; hop < HOPS; hop++) {
            node = nodes[(u64)node * NODE_WORDS];
            visited += node;
        }
    }
    *position = node;
    *sum = visited;
}
