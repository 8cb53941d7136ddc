"""GEMM on real devices against NumPy, and the cheap check against planted faults."""

from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from peakflow.benchmarks import gemm as benchmarks
from peakflow.benchmarks.gemm import builtin, pipeline
from peakflow.benchmarks.gemm.operands import Operands, as_tf32
from peakflow.benchmarks.gemm.problem import BLAS_PRECISIONS, PRECISIONS, Gemm
from peakflow.outcomes import Unsupported, WrongResult
from tests.support.bench import measure, on_device, point

SIDES = st.sampled_from([1, 2, 3, 7, 16, 31, 64, 127, 130, 257]) | st.integers(1, 70)
HOST_PTR_MODES = ("alloc_host_ptr", "use_host_ptr", "copy_host_ptr")


@st.composite
def products(draw, precisions=BLAS_PRECISIONS):
    precision = draw(st.sampled_from(precisions))
    scales = [1.0, -0.75, *([0.5 - 2j] if "complex" in precision else [])]
    return {
        "precision": precision,
        **{name: draw(SIDES) for name in "mnk"},
        "order": draw(st.sampled_from(["column", "row"])),
        **{f"trans_{name}": draw(st.sampled_from("ntc")) for name in "ab"},
        "pad": draw(st.sampled_from([0, 1, 5, 64])),
        **{f"offset_{name}": draw(st.sampled_from([0, 1, 13])) for name in "abc"},
        "alpha": draw(st.sampled_from(scales)),
        "beta": draw(st.sampled_from([0.0, *scales])),
    }


def resolved(axes):
    return point(None, "gemm.kernel", **axes).params


def logical(axes, name, flat):
    """op(A), op(B) or C as a view, by the BLAS convention and with no help from the code under test."""
    shape = {"a": (axes["m"], axes["k"]), "b": (axes["k"], axes["n"]), "c": (axes["m"], axes["n"])}[name]
    trans = axes.get(f"trans_{name}", "n")
    strides = (flat.itemsize, axes[f"ld{name}"] * flat.itemsize)[:: 1 if axes["order"] == "column" else -1]
    stored = np.lib.stride_tricks.as_strided(
        flat[axes[f"offset_{name}"] :], shape[:: 1 if trans == "n" else -1], strides
    )
    return {"n": stored, "t": stored.T, "c": stored.T.conj()}[trans]


def numpy_product(axes, a, b, c):
    """From matrices in the order of `Gemm.matrices`, which swaps A and B of a row-major product."""
    a, b = (a, b) if axes["order"] == "column" else (b, a)
    wide = np.complex128 if c.dtype.kind == "c" else np.float64
    result = c.copy()
    product = axes["alpha"] * logical(axes, "a", a).astype(wide) @ logical(axes, "b", b).astype(wide)
    logical(axes, "c", result)[:] = product + (axes["beta"] * logical(axes, "c", c) if axes["beta"] else 0)
    return result


def filled(operands):
    return [
        np.resize(pattern.block, matrix.nbytes // matrix.dtype.itemsize)
        for pattern, matrix in zip(operands.patterns, operands.gemm.matrices, strict=True)
    ]


def round_trip(device, axes, mode, library, cut=None, tile=None):
    """A, B and C before, and C after."""
    gemm, trip = Gemm.from_axes(axes), benchmarks.MODES[mode]
    operands = Operands(gemm)
    before, memory = filled(operands), benchmarks._host_matrices(device, trip.host_memory, gemm)
    for target, source in zip(memory, before, strict=True):
        target[:] = source.view(np.uint8)
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(pipeline, "EDGE", 8)
        patch.setattr(pipeline, "CUTS", [cut or pipeline.CUTS[0]])
        if tile:
            patch.setattr(builtin, "tiles", lambda *_: [tile])
        try:
            trip(device, benchmarks.LIBRARIES[library](device), gemm, memory).run()
        except Unsupported as error:
            return str(error)
    device.finish()
    operands.check(memory[2])
    return before, memory[2].view(gemm.c.dtype).copy()


def assert_is_the_product(axes, outcome):
    before, found = outcome
    expected = numpy_product(axes, *before)
    error = np.abs(logical(axes, "c", found) - logical(axes, "c", expected)).max()
    assert error <= 20 * (axes["k"] + 2) * np.finfo(found.dtype).eps
    logical(axes, "c", found)[:] = logical(axes, "c", expected)
    assert found.tobytes() == expected.tobytes(), "padding changed"


def first_tile(info, axes):
    return builtin.tiles(info, Gemm.from_axes(axes).real().itemsize)[0]


@pytest.mark.parametrize("mode", benchmarks.MODES)
@settings(max_examples=25)
@given(axes=products(), cut=st.sampled_from(pipeline.CUTS[1:]))
def test_every_mode_gives_numpys_product(info, mode, axes, cut):
    axes = resolved(axes)
    outcome = on_device(info, round_trip, axes, mode, "builtin", cut, first_tile(info, axes))
    if info.backend == "cuda" and mode in HOST_PTR_MODES:
        assert "OpenCL's" in outcome
    else:
        assert_is_the_product(axes, outcome)


@settings(max_examples=25)
@given(axes=products(["fp32", "complex128"]), data=st.data())
def test_every_tile_gives_numpys_product(info, axes, data):
    axes = resolved(axes)
    tile = data.draw(st.sampled_from(builtin.tiles(info, Gemm.from_axes(axes).real().itemsize)))
    assert_is_the_product(axes, on_device(info, round_trip, axes, "copy", "builtin", None, tile))


@settings(max_examples=12)
@given(axes=products(["fp32", "complex128"]), mode=st.sampled_from(["copy", "pipelined"]))
def test_the_vendors_library_gives_numpys_product(info, axes, mode):
    axes, library = resolved(axes), "cublas" if info.backend == "cuda" else "clblast"
    outcome = on_device(info, round_trip, axes, mode, library, pipeline.CUTS[-1])
    if isinstance(outcome, str) and "not installed" in outcome:
        pytest.skip(outcome)
    assert_is_the_product(axes, outcome)


@pytest.mark.parametrize("precision", [name for name in PRECISIONS if name not in BLAS_PRECISIONS])
def test_narrow_precisions_run_through_cublas_alone(info, precision):
    row = measure(info, "gemm.kernel", precision=precision, m=272, n=528, k=1040)
    assert (row["status"], row.get("reason")) == (
        ("ok", None) if info.backend == "cuda" else ("unsupported", "cuBLAS runs through CUDA only")
    )


@given(length=st.integers(1, 9000), cut=st.sampled_from(pipeline.CUTS))
def test_pieces_cover_a_side_once(length, cut):
    for cuts in cut:
        found = pipeline.pieces(length, cuts)
        assert all(found)
        assert [index for piece in found for index in piece] == list(range(length))


@settings(max_examples=60)
@given(axes=products())
def test_the_check_passes_numpys_product_and_fails_one_wrong_element(axes):
    axes = resolved(axes)
    operands = Operands(Gemm.from_axes(axes))
    result = numpy_product(axes, *filled(operands))
    operands.check(result.view(np.uint8))
    logical(axes, "c", result)[-1, axes["n"] // 2] += 0.1
    with pytest.raises(WrongResult, match="differ"):
        operands.check(result.view(np.uint8))


@pytest.fixture(scope="module")
def large():
    axes = resolved({"m": 600, "n": 2048, "k": 4096, "pad": 3})
    operands = Operands(Gemm.from_axes(axes))
    a, b, c = filled(operands)
    return axes, operands, a, b, numpy_product(axes, a, b, c)


@pytest.mark.parametrize("fault", ["dropped k step in one tile", "tf32", "NaN", "padding"])
def test_the_check_notices(large, fault):
    axes, operands, a, b, result = large
    operands.check(result.view(np.uint8))
    result = result.copy()
    tile = logical(axes, "c", result)[32:48, 6:12]
    if fault == "tf32":
        result = numpy_product(axes, as_tf32(a), as_tf32(b), result)
    elif fault == "NaN":
        tile[0, 0] = np.nan
    elif fault == "padding":
        result[axes["m"]] = 0
    else:
        tile -= np.outer(logical(axes, "a", a)[32:48, 100], logical(axes, "b", b)[100, 6:12])
    with pytest.raises(WrongResult):
        operands.check(result.view(np.uint8))


def skipping_uploads(device, **axes):
    """After its first run, the trip leaves A and B as they are on the device."""
    trial = benchmarks.round_trip(device, **axes)
    trial.run(1)
    return replace(trial, run=lambda _: [trial.phases[step]() for step in ("multiply", "download")])


@pytest.mark.parametrize("mode", ["pinned", "pipelined"])
def test_what_a_kept_buffer_held_before_does_not_pass_for_an_upload(info, mode):
    assert measure(info, "gemm.roundtrip", skipping_uploads, memory=mode, size=100)["status"] == "wrong"


def test_a_long_sum_over_repeating_operands_is_right(info):
    assert measure(info, "gemm.kernel", m=8, n=8, k=1024, lda=65521, ldb=65521, trans_b="t")["status"] == "ok"


def test_a_round_trip_records_its_phases(info):
    row = measure(info, "gemm.roundtrip", size=100, pad=4)
    assert list(row["phases_us"]) == ["allocate", "upload", "multiply", "download", "release"]
    assert min(row["phases_us"].values()) > 0


def test_a_product_too_large_for_the_device_is_unsupported(info):
    assert measure(info, "gemm.roundtrip", size=2**20)["status"] == "unsupported"


def test_size_and_pad_are_spelt_as_what_they_mean():
    assert resolved({"size": 8, "k": 4, "pad": 2, "trans_a": "c"}) == resolved(
        {"m": 8, "n": 8, "k": 4, "lda": 6, "ldb": 6, "ldc": 10, "trans_a": "t"}
    )


@pytest.mark.parametrize(
    ("axes", "message"),
    [
        ({"m": 8, "k": 9, "lda": 8, "order": "row"}, "lda must be at least 9"),
        ({"ldc": 1023}, "ldc must be at least 1024"),
        ({"alpha": 0.0}, "alpha cannot be 0"),
        ({"alpha": 0.001, "beta": 10.0}, "at most 1,000 times alpha"),
        ({"beta": 1j}, "only in a complex precision"),
        ({"precision": "fp16", "library": "builtin"}, "only the library cublas"),
    ],
)
def test_an_impossible_product_is_refused_by_name(axes, message):
    with pytest.raises(ValueError, match=message):
        resolved(axes)
