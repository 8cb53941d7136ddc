extern "C" __global__ void transpose(int *out, const int *in, unsigned rows, unsigned columns) {
    const unsigned x = blockIdx.x * blockDim.x + threadIdx.x, y = blockIdx.y * blockDim.y + threadIdx.y;
    if (x < columns && y < rows) out[x * rows + y] = in[y * columns + x];
}

extern "C" __global__ void add_groups(int *sum, const int *in) {
    extern __shared__ int part[];
    const unsigned item = threadIdx.x;
    part[item] = in[blockIdx.x * blockDim.x + item];
    for (unsigned half_way = blockDim.x / 2; half_way; half_way /= 2) {
        __syncthreads();
        if (item < half_way) part[item] += part[item + half_way];
    }
    if (item == 0) atomicAdd(sum, part[0]);
}
