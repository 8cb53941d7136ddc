from pytest import approx

from tests.support.lake_rows import GEMM, new_lake, publish, query, row

SHAPE = {"m": "1000", "n": "2000", "k": "500"}  # 2 GFLOP, so 1000 GFLOP/s is 2 ms


def trip(value, memory, phases_us=None, axes=(), **fields):
    params = GEMM | SHAPE | {"memory": memory} | dict(axes)
    return row(value, benchmark="gemm.roundtrip", params=params, phases_us=phases_us, timer="host", **fields)


def test_a_trip_is_shown_as_times_beside_the_fastest_mode(tmp_path):
    lake, steps = new_lake(tmp_path / "lake"), {"upload": 1500, "multiply": 1000, "download": 500}
    publish(
        lake,
        trip(9000, "copy", days_ago=1),
        trip(9000, "rect", days_ago=1, method="0"),
        trip("timeout", "copy"),
        trip(250, "rect", steps | {"allocate": 3000, "release": 2000}),
        trip(1000, "pipelined", steps),
        row(),
    )
    times = "total_ms, allocate_ms, upload_ms, multiply_ms, download_ms, release_ms, floor_ms"
    assert query(lake, f"select memory, status, k, lda, {times}, slowdown, is_fastest from round_trips order by 1") == [
        ("copy", "timeout", 500, 1024, *[None] * 8, False),
        ("pipelined", "ok", 500, 1024, 2, None, 1.5, 1, 0.5, None, 1.5, 1, True),
        ("rect", "ok", 500, 1024, 8, 3, 1.5, 1, 0.5, 2, 1.5, 4, False),
    ]


def test_only_modes_of_one_device_back_end_library_and_product_meet(tmp_path):
    lake = new_lake(tmp_path / "lake")
    publish(
        lake,
        trip(1000, "rect"),
        trip(500, "copy", machine="gpu02"),
        trip(400, "copy", backend="opencl"),
        trip(250, "copy", axes={"library": "cublas"}),
        trip(200, "copy", axes={"beta": "1"}),
        trip(100, "copy", axes={"precision": "complex64", "alpha": "1+2j"}),
        trip(1, "copy", axes=dict.fromkeys("mnk", str(2**24))),
    )
    assert query(lake, "select total_ms, slowdown, is_fastest from round_trips order by 1") == [
        (approx(total_ms), 1, True) for total_ms in (2, 4, 5, 8, 10, 80, 2**73 / 1e6)
    ]
