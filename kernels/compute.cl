// CHAINS independent chains of multiply-adds on vectors of WIDTH values, STEPS to a trip.
//
// Every operand comes from the host and each trip has its own addend, so a compiler can fold
// nothing and the result depends on every trip.

#if ON_CUDA && (FP16 || BF16)
// Written as PTX, because NVRTC comes without the headers for these types.
#if FP16
#define PTX_TYPE "f16"
#else
#define PTX_TYPE "bf16"
#endif
typedef unsigned short Scalar;
#if WIDTH == 1
typedef unsigned short Value;
#define OPERAND(scalar) (scalar)
FUNCTION Value step(Value x, Value a, Value b) {
    asm("fma.rn." PTX_TYPE " %0, %0, %1, %2;" : "+h"(x) : "h"(a), "h"(b));
    return x;
}
#else
typedef Vector<u32, WIDTH / 2> Value;
#define OPERAND(scalar) SPLAT(Value, (scalar) * 0x10001u)
FUNCTION Value step(Value x, Value a, Value b) {
    UNROLL for (int i = 0; i < WIDTH / 2; i++)
        asm("fma.rn." PTX_TYPE "x2 %0, %0, %1, %2;" : "+r"(x.lane[i]) : "r"(a.lane[i]), "r"(b.lane[i]));
    return x;
}
#endif
#define STEP step

#elif MIXED
typedef VECTOR(float, WIDTH) Value;
#if ON_CUDA
typedef unsigned short Scalar;
FUNCTION Value widen(Scalar narrow) {
    float wide;
    asm("cvt.f32.f16 %0, %1;" : "=f"(wide) : "h"(narrow));
    return SPLAT(Value, wide);
}
FUNCTION Value step(Value x, Value a, Value b) {
    UNROLL for (int i = 0; i < WIDTH; i++) x.lane[i] = fmaf(a.lane[i], b.lane[i], x.lane[i]);
    return x;
}
#define OPERAND widen
#define STEP step
#else
typedef half Scalar;
#define OPERAND(scalar) SPLAT(Value, (float)(scalar))
#define STEP(x, a, b) fma(a, b, x)  // fused by name, or the product would be taken out of the loop
#endif

#elif INT8_DOT
typedef int Scalar;
typedef VECTOR(int, WIDTH) Value;
#if ON_CUDA
FUNCTION int dot_add(int x, int a, int b) {
    asm("dp4a.s32.s32 %0, %0, %1, %2;" : "+r"(x) : "r"(a), "r"(b));
    return x;
}
#else
#define dot_add(x, a, b) (dot(as_char4(x), as_char4(a)) + (b))
#endif
#define OPERAND(scalar) SPLAT(Value, scalar)
FUNCTION Value step(Value x, Value a, Value b) {
    UNROLL for (int i = 0; i < WIDTH; i++) ((int *)&x)[i] = dot_add(((int *)&x)[i], *(int *)&a, *(int *)&b);
    return x;
}
#define STEP step

#else
typedef TYPE Scalar;
typedef VECTOR(TYPE, WIDTH) Value;
#define OPERAND(scalar) SPLAT(Value, scalar)
#if INT24 && !ON_CUDA
#define STEP mad24
#elif AS_PTX
// For Blackwell, NVIDIA's compiler takes minutes over a long chain of integer steps that it can see through.
FUNCTION Value step(Value x, Value a, Value b) {
    UNROLL for (int i = 0; i < WIDTH; i++) {
        int lane = ((Scalar *)&x)[i];
        asm("mad.lo.u32 %0, %0, %1, %2;" : "+r"(lane) : "r"((int)*(Scalar *)&a), "r"((int)*(Scalar *)&b));
        ((Scalar *)&x)[i] = (Scalar)lane;
    }
    return x;
}
#define STEP step
#else
#define STEP(x, a, b) ((x) * (a) + (b))  // fma() is many times slower on some drivers
#endif
#endif

// The multiplier is the first bytes of an argument. A GPU keeps that in a register that all items share, so it
// cannot clash with the other two operands over a bank.
KERNEL(GROUP_SIZE) chains(GLOBAL Value *RESTRICT results, GLOBAL const Value *RESTRICT starts,
                          GLOBAL const Scalar *RESTRICT addends, u64 multiplier, u32 trips) {
    Value x[CHAINS];
    UNROLL for (int chain = 0; chain < CHAINS; chain++) x[chain] = starts[chain * GROUP_SIZE + ITEM];
    const Value a = OPERAND(*(const Scalar *)&multiplier);
    Scalar next = addends[0];
    KEEP_LOOP for (u32 trip = 0; trip < trips; trip++) {
        const Value b = OPERAND(next);
        next = addends[trip + 1];  // a trip ahead, so that nothing waits for it
        UNROLL for (int i = 0; i < STEPS; i++) {
            UNROLL for (int chain = 0; chain < CHAINS; chain++) x[chain] = STEP(x[chain], a, b);
        }
    }
    UNROLL for (int chain = 0; chain < CHAINS; chain++) {
#if INT24 || INT8_DOT
        x[chain] = x[chain] & SPLAT(Value, (1 << CHECKED_BITS) - 1);
#endif
        results[((u64)GROUP * CHAINS + chain) * GROUP_SIZE + ITEM] = x[chain];
    }
}
