import json
import re

import pytest
from hypothesis import given
from hypothesis import strategies as st

from peakflow.benchmarks import catalogue
from peakflow.errors import UsageError
from peakflow.sweeps.reader import BUILT_IN, MAX_POINTS, _quoted, load_sweep
from peakflow.units import format_size, parse_size

H2D = '[[benchmark]]\nname = "transfer.h2d"\n'
GEMM = '[[benchmark]]\nname = "gemm.roundtrip"\n'


@pytest.fixture
def load(tmp_path):
    def load(content):
        (tmp_path / "my.toml").write_bytes(content.encode() if isinstance(content, str) else content)
        return load_sweep(str(tmp_path / "my.toml"))

    return load


@pytest.mark.parametrize("name", BUILT_IN)
def test_built_in_sweeps_load(name, cpu):
    assert load_sweep(name).points(cpu)


def test_lists_are_crossed_and_each_point_comes_once(load, cpu):
    text = H2D + 'memory = ["pageable", "Pinned"]\nsize = ["3KiB", 3072, "1.5 kB"]'
    points = [point.spelled() for point in load(text).points(cpu)]
    assert [(point["memory"], point["size"], point["access"]) for point in points] == [
        (memory, size, "direct") for memory in ("pageable", "pinned") for size in ("3072", "1500")
    ]
    assert load("\ufeff" + text.replace("\n", "\r\n")) == load(text)


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("", "start each benchmark with a line [[benchmark]]"),
        ("[benchmark]\nname = 'transfer.h2d'", "in double brackets"),
        ("[[benchmarks]]", "did you mean 'benchmark'?"),
        ("[[benchmark]]\nsize = 1", "number 1 needs a name"),
        (H2D + "[[benchmark]]\nname = 'compute.fp3'", "number 2: there is no benchmark 'compute.fp3'; did you mean"),
        (H2D + "memroy = 'pinned'", "number 1 (transfer.h2d): unknown key 'memroy'; did you mean 'memory'?"),
        (H2D + "memory = 'pined'", "memory cannot be 'pined'; did you mean 'pinned'?"),
        (H2D + "size = 1\nSize = 2", "given twice"),
        (H2D + "size = []", "size: the list is empty"),
        (H2D + "size = '3K'", "KiB, MiB, GiB"),
        (H2D + "size = '1.024'", "not a whole number"),
        (H2D + "size = 0", "size cannot be 0"),
        (H2D + "size = true", "size cannot be True"),
        (H2D + "size = 3KiB", "line 3, column 9)"),
        (H2D + "size =\xa03", r"at the character '\xa0'"),
        (H2D + "size = 0x" + "f" * 5000, "4300 digits"),
        (H2D.encode("utf-16"), "save the file as UTF-8"),
        (GEMM + "size = 64\nlda = 63", "lda must be at least 64"),
        (GEMM + "".join(f"{side} = {list(range(1, 101))}\n" for side in "mnk"), f"the limit is {MAX_POINTS:,}"),
        ("#" * 2**21, "at most 1,048,576 bytes"),
    ],
    ids=lambda value: str(value)[-30:],
)
def test_a_mistake_is_named_with_its_place(load, content, message):
    with pytest.raises(UsageError, match=rf"my\.toml.*{re.escape(message)}"):
        load(content)


def test_a_benchmarks_file_is_not_taken_for_a_sweep():
    with pytest.raises(UsageError, match=re.escape('as file = "lab.py"')):
        load_sweep("lab.py")


def test_the_home_of_an_unknown_user_is_a_missing_file():
    with pytest.raises(UsageError, match="neither a file"):
        load_sweep("~no-such-user/my.toml")


@given(st.integers(1, 2**40))
def test_sizes_read_back(size):
    assert parse_size(format_size(size)) == parse_size(str(size)) == size


TOML_VALUES = st.recursive(
    st.one_of(
        st.one_of(st.integers(), st.integers(0, 17), st.booleans()).map(json.dumps),
        st.text(max_size=8).map(_quoted),
        st.floats().map(repr),
        st.sampled_from(['"4KiB"', '"pinned"', '"1+2j"', '"²"', "2027-01-02", "{ a = 1 }"]),
    ),
    lambda values: st.lists(values, max_size=3).map(lambda items: f"[{', '.join(items)}]"),
    max_leaves=4,
)


def points_of(load, device, name, axes):
    lines = ["[[benchmark]]", f'name = "{name}"', *(f"{axis} = {value}" for axis, value in axes.items())]
    return [point.spelled() for point in load("\n".join(lines)).points(device)]


@given(data=st.data())
def test_any_value_is_refused_by_name_or_gives_points_that_read_back(load, cpu, data):
    benchmark = data.draw(st.sampled_from(list(catalogue().values())))
    changed = data.draw(st.dictionaries(st.sampled_from(list(benchmark.axes)), TOML_VALUES, max_size=2))
    points = points_of(load, cpu, benchmark.name, {})
    try:
        points += points_of(load, cpu, benchmark.name, changed)
    except UsageError as error:
        assert any(axis in str(error) for axis in changed)
    assert points
    for point in points:
        assert points_of(load, cpu, benchmark.name, {axis: _quoted(text) for axis, text in point.items()}) == [point]


@given(st.lists(st.integers(1, 2**40), min_size=1, max_size=4, unique=True), st.sampled_from([str, format_size]))
def test_valid_sizes_are_taken_in_any_spelling(load, cpu, sizes, spelling):
    points = points_of(load, cpu, "transfer.h2d", {"size": json.dumps([spelling(size) for size in sizes])})
    assert [int(point["size"]) for point in points] == sizes


@given(st.integers(0, len(H2D) - 2), st.binary(min_size=1, max_size=4))
def test_a_damaged_file_is_refused_by_name_or_means_the_same(load, position, noise):
    whole = load(H2D)
    assert [request.benchmark.name for request in whole.requests] == ["transfer.h2d"]
    try:
        sweep = load(H2D[:position].encode() + noise + H2D[position + 1 :].encode())
    except UsageError as error:
        assert "my.toml" in str(error)
    else:
        assert sweep == whole or sweep.requests[0].benchmark.name == "transfer.d2d"  # which is one letter away
