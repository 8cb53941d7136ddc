__kernel void transpose(__global int *out, __global const int *in, uint rows, uint columns) {
    const uint x = get_global_id(0), y = get_global_id(1);
    if (x < columns && y < rows) out[x * rows + y] = in[y * columns + x];
}

__kernel void add_groups(__global int *sum, __global const int *in, __local int *part) {
    const uint item = get_local_id(0);
    part[item] = in[get_global_id(0)];
    for (uint half_way = get_local_size(0) / 2; half_way; half_way /= 2) {
        barrier(CLK_LOCAL_MEM_FENCE);
        if (item < half_way) part[item] += part[item + half_way];
    }
    if (item == 0) atomic_add(sum, part[0]);
}
