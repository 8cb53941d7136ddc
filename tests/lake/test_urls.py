import json
from pathlib import Path

import pytest

from peakflow.errors import UsageError
from peakflow.lake.location import Lake
from peakflow.lake.publish import publish_spools
from peakflow.system import folders
from tests.support.lake_rows import row


@pytest.mark.parametrize(
    "url",
    [
        "memory://me:hunter2@host/lake",
        "ftp://me@lab.org:hunter2@host/",
        "ftp://me:hunter2/x@host/lake",
        "ftp://me:22/hunter2@host/lake",
        "ftp://me:a::hunter2@host/lake",
        "ftp://me%3Ahunter2@host/lake",
        "https://host/lake?token=hunter2",
        "https://host/lake#hunter2",
        "https://hunter2@host/lake",
        "abfs://lake;AccountKey=hunter2",
        "simplecache::ftp://me:hunter2@host/lake",
        "file://me:hunter2@host/lake",
        " ftp://me:hunter2@host/lake",
        "/here/ftp://me:hunter2@host/lake",
        Path("ftp://me:hunter2@host/lake"),
    ],
)
def test_a_secret_in_a_url_is_refused_and_not_repeated(url):
    with pytest.raises(UsageError, match="password") as refusal:
        Lake.named(url)
    assert "hunter2" not in str(refusal.value)


@pytest.mark.parametrize(
    "url",
    ["sftp://me@lab.org@host:22/lake", "abfs://box@account/a:b", "zip://a::sftp://me@host/b", "/a:b@c/what?#;d=e"],
)
def test_a_name_without_a_secret_is_kept(url):
    assert Lake.named(url).url == url


def test_a_secret_in_an_older_spool_reaches_no_message():
    (folder := folders.node_state() / "spool").mkdir(parents=True)
    header = {"peakflow_format": 1, "lake": "memory://me@lab.org:hunter2@host/gone", "plan": [row()]}
    (folder / "run.jsonl").write_text(json.dumps(header) + "\n")
    (publication,) = publish_spools()
    assert "holds a password" in publication.error and "hunter2" not in repr(publication)
