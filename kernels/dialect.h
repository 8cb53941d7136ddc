// The words in which one kernel serves both OpenCL and CUDA. Launches have one dimension.
// ON_CPU is always defined, as 0 or 1.

#define PASTE_NOW(a, b) a##b
#define PASTE(a, b) PASTE_NOW(a, b)
#define UNROLL _Pragma("unroll")
#define KEEP_LOOP _Pragma("unroll 1")

// A CPU loads two vectors a cycle, and an addition can take two cycles, so one running sum would hold loads back.
#define SUMS (ON_CPU ? 8 : 1)

typedef unsigned int u32;
typedef unsigned long u64;

#ifdef __OPENCL_VERSION__

#ifdef cl_khr_fp64
#pragma OPENCL EXTENSION cl_khr_fp64 : enable
#endif
#ifdef cl_khr_fp16
#pragma OPENCL EXTENSION cl_khr_fp16 : enable
#endif

#define ON_CUDA 0
#define KERNEL(group_size) __kernel __attribute__((reqd_work_group_size(group_size, 1, 1))) void
#define FUNCTION static inline
#define GLOBAL __global
#define LOCAL __local
#define LOCAL_ARRAY __local
#define RESTRICT restrict
#define BARRIER() barrier(CLK_LOCAL_MEM_FENCE)
#define ITEM ((u32)get_local_id(0))
#define GROUP ((u32)get_group_id(0))
#define GROUPS ((u32)get_num_groups(0))

#define VECTOR(type, width) PASTE(type, width)
#define SPLAT(vector, scalar) ((vector)(scalar))
typedef char char1;
typedef short short1;
typedef int int1;
typedef uint uint1;
typedef float float1;
#ifdef cl_khr_fp64
typedef double double1;
#endif
#ifdef cl_khr_fp16
typedef half half1;
#endif

#else

#define ON_CUDA 1
#define KERNEL(group_size) extern "C" __global__ void __launch_bounds__(group_size)
#define FUNCTION static __device__ __forceinline__
#define GLOBAL
#define LOCAL
#define LOCAL_ARRAY __shared__
#define RESTRICT __restrict__
#define BARRIER() __syncthreads()
#define ITEM threadIdx.x
#define GROUP blockIdx.x
#define GROUPS gridDim.x

typedef unsigned int uint;

// OpenCL's vectors, which CUDA has only up to four lanes and without arithmetic.
template <typename T, int N> struct alignas(sizeof(T) * N < 16 ? sizeof(T) * N : 16) Vector {
    T lane[N];
    FUNCTION Vector splat(T scalar) {
        Vector result;
        UNROLL for (int i = 0; i < N; i++) result.lane[i] = scalar;
        return result;
    }
#define LANE_BY_LANE(op)                                                        \
    __device__ __forceinline__ friend Vector operator op(Vector a, Vector b) {  \
        UNROLL for (int i = 0; i < N; i++) a.lane[i] = a.lane[i] op b.lane[i];  \
        return a;                                                               \
    }
    LANE_BY_LANE(+) LANE_BY_LANE(*) LANE_BY_LANE(&) LANE_BY_LANE(^)
};
#define VECTOR(type, width) Vector<type, width>
#define SPLAT(vector, scalar) vector::splat(scalar)

#endif
