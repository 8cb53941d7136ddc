-- The axes of a GEMM as a struct, each in its own type.
create macro gemm_axes(params) as {
    'library': params['library'],
    'memory': params['memory'],
    'precision': params['precision'],
    'm': try_cast(params['m'] as bigint),
    'n': try_cast(params['n'] as bigint),
    'k': try_cast(params['k'] as bigint),
    'order': params['order'],
    'trans_a': params['trans_a'],
    'trans_b': params['trans_b'],
    'lda': try_cast(params['lda'] as bigint),
    'ldb': try_cast(params['ldb'] as bigint),
    'ldc': try_cast(params['ldc'] as bigint),
    'offset_a': try_cast(params['offset_a'] as bigint),
    'offset_b': try_cast(params['offset_b'] as bigint),
    'offset_c': try_cast(params['offset_c'] as bigint),
    -- Text, since they may be complex.
    'alpha': params['alpha'],
    'beta': params['beta'],
    'duration_s': try_cast(params['duration'] as bigint)
};
