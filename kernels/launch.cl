// The least that a kernel can do and still prove that it ran.

KERNEL(1) count_launch(GLOBAL u32 *launches) {
#if ON_CUDA
    atomicAdd(launches, 1);  // unlike `+=`, it does not wait for memory
#else
    atomic_inc(launches);
#endif
}
