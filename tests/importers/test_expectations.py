"""The table of `peakflow check --expect`."""

import duckdb
import pytest

from peakflow.checking.expectation import Expectation
from peakflow.errors import UsageError
from peakflow.importers.expectations import read_expectations

HEADER = "device,benchmark,value,unit\n"


@pytest.fixture
def read(tmp_path, monkeypatch):
    def read(text):
        (tmp_path / "vendor.csv").write_bytes(text if isinstance(text, bytes) else text.encode())
        return read_expectations("vendor.csv")

    monkeypatch.chdir(tmp_path)
    return read


def test_figures_get_our_units_and_only_the_axes_that_are_stated(read):
    assert read(
        "model,benchmark,least,unit,param_size,param_memory,param_precision\n"
        "H100,Matrix.FP16,620.5,TFLOP/s,,,\n"
        "*A100*,transfer.h2d,24000,MB/s,256MiB,Pinned,\n"
        "\n"
        "H100,gemm.kernel,600,TFLOPS,4096,,bf16\n"
        "H100,launch.roundtrip,0.012,ms,,,\n"
    ) == [
        Expectation("H100", "matrix.fp16", {}, 620_500, "GFLOP/s", "vendor.csv line 2"),
        Expectation(
            "*A100*", "transfer.h2d", {"memory": "pinned", "size": "268435456"}, 24, "GB/s", "vendor.csv line 3"
        ),
        Expectation(
            "H100",
            "gemm.kernel",
            dict.fromkeys("mnk", "4096") | {"precision": "bf16"},
            600_000,
            "GFLOP/s",
            "vendor.csv line 5",
        ),
        Expectation("H100", "launch.roundtrip", {}, 12, "us", "vendor.csv line 6"),
    ]


def test_a_spreadsheets_table_is_read_and_its_other_columns_are_named(read, caplog):
    text = "\ufeffData sheet\r\nUnit;Model;Minimum;Benchmark;Size;Status\r\nTB/s;H100;2,9;memory.read;1GiB;draft\r\n"
    assert read(text) == [Expectation("H100", "memory.read", {}, 2900, "GB/s", "vendor.csv line 3")]
    assert "vendor.csv: ignored the columns 'size', 'status'; param_NAME would" in caplog.text


def test_parquet_is_read(tmp_path):
    path = tmp_path / "vendor.parquet"
    duckdb.sql("select 'T4' as Model, 'lab.blur' as benchmark, 250 as least, 'GB/s' as unit").write_parquet(str(path))
    assert read_expectations(path) == [Expectation("T4", "lab.blur", {}, 250, "GB/s", f"{path} row 1")]


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("", "it is empty"),
        (b"\xff\xfed\0", "it is not UTF-8"),
        ("a,b\n1,2\n", "no line names the columns device, benchmark, value and unit"),
        ("model,benchmark,least\nT4,a,1\n", "line 1: a plain table needs a column named 'unit'"),
        ("device,benchmark,value,least,unit\nT4,a,2,1,us\n", "line 1: the columns least and value mean the same"),
        (HEADER, "the table has no rows"),
        (HEADER + "T4,a,1,us\nT4,a,fast,us\n", "line 3: value 'fast' is not a number"),
        (HEADER + "T4,a,,us\n", "line 2: the value must be a number above zero, but the table has no value"),
        (HEADER + "T4,a,-1,us\n", "line 2: the value must be a number above zero, but the table has -1.0"),
        (HEADER + ",a,1,us\n", "line 2: device is empty"),
        (HEADER + "T4,a,1,W\n", "line 2: unit 'W' is neither a rate nor a time"),
        (HEADER + "T4,compute.fp32,8,GB/s\n", "line 2: compute.fp32 is measured in GFLOP/s, to which 'GB/s' cannot"),
    ],
)
def test_an_error_names_file_line_and_cause(read, text, cause):
    with pytest.raises(UsageError, match=f"^vendor.csv: {cause}"):
        read(text)


def test_a_missing_file_is_named(tmp_path):
    with pytest.raises(UsageError, match="gone: there is no such file"):
        read_expectations(tmp_path / "gone")
