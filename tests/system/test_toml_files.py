import tomllib

import pytest

from peakflow.cluster.lab import load_lab
from peakflow.errors import UsageError
from peakflow.system.toml_files import parse

DOTS = "a." * 30_000 + "a"


@pytest.mark.parametrize(
    ("text", "why"),
    [
        (f"{DOTS} = 1", r"16 parts \(at line 1\)"),
        (f"x = '''\n'''\n[{DOTS}]", r"16 parts \(at line 3\)"),
        (f"x = {{ {DOTS} = 1 }}", "16 parts"),
        ('"=" . ' * 10_000 + "a = 1", "16 parts"),
        (f'x = "\\\\"\ny = """a\\""""\nz = \'#\'\n{DOTS} = 1', "16 parts"),
        ("".join(f"k{number}.a.a.a.a.a.a.a.a = 1\n" for number in range(7000)), "50,000 tables"),
    ],
    ids=range(6),
)
def test_keys_that_would_take_gigabytes_never_reach_the_parser(monkeypatch, text, why):
    monkeypatch.delattr(tomllib, "loads")
    with pytest.raises(UsageError, match=why):
        parse(text, "file")


def test_dots_in_texts_comments_and_numbers_are_no_keys():
    text = f"a = '{DOTS}'\nb = \"\\\"{DOTS}\" # {DOTS}\nc = '''\n'{DOTS}''''\nd = \"\"\"\n\"{DOTS}\"\"\"\n"
    text += f"e = {[1.5] * 99}"
    assert parse(text, "file") == tomllib.loads(text)


@pytest.mark.parametrize(
    "line",
    [
        "notify = https://hooks.example/hunter2",
        'notify = ["https://hooks.example/hunter2"]',
        'notify = { url = "https://hooks.example/hunter2" }',
        'lake = "ftp://me:hunter2@host/lake',
        'lake = "ftp://me:hunter2@host/lake" x',
        'lake = ["ftp://me:hunter2@host/lake"]',
    ],
)
def test_an_error_says_where_it_is_and_repeats_no_secret(tmp_path, line):
    (file := tmp_path / "lab.toml").write_text(f'nodes = ["a"]\n{line}\n')
    with pytest.raises(UsageError, match=r"line 2|, notify|, lake") as refusal:
        load_lab(str(file))
    assert "hunter2" not in str(refusal.value)
