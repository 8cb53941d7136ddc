// Keeps a stream busy while the host queues what is to be timed, so that the host's delay is not timed with it.

KERNEL(1) hold(u32 nanoseconds) {
    u64 start, now;
    asm volatile("mov.u64 %0, %%globaltimer;" : "=l"(start));
    do asm volatile("mov.u64 %0, %%globaltimer;" : "=l"(now));
    while (now - start < nanoseconds);
}
