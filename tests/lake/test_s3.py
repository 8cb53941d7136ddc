import os
import socket
import sys
import traceback
from itertools import count
from pathlib import Path

import boto3
import fsspec
import pytest
from moto import settings
from moto.server import ThreadedMotoServer
from s3fs import S3FileSystem

from peakflow import connect
from peakflow.errors import PeakflowError, UsageError
from peakflow.lake import packs, s3
from peakflow.lake.connection import open_snapshot
from peakflow.lake.location import Lake
from peakflow.lake.notes import add_note
from peakflow.lake.publish import publish_spools
from peakflow.lake.spool import spool_paths
from peakflow.report.publish import publish_page
from tests.support.lake_rows import leave_spool, new_lake, publish, query, row

KEY, SECRET = "dummy-key-id", "dummy/secret"
_buckets = count()


@pytest.fixture(scope="module")
def endpoint():
    server = ThreadedMotoServer("127.0.0.1", 0, verbose=False)
    server.start()
    yield f"http://127.0.0.1:{server.get_host_and_port()[1]}"
    server.stop()


@pytest.fixture(autouse=True)
def client(endpoint, monkeypatch, tmp_path):
    """Leaves the libraries nowhere to look but the local server."""
    for name in [name for name in os.environ if name.startswith(("AWS_", "FSSPEC_"))]:
        monkeypatch.delenv(name)
    for name, value in {
        "AWS_ACCESS_KEY_ID": KEY,
        "AWS_SECRET_ACCESS_KEY": SECRET,
        "AWS_ENDPOINT_URL": endpoint,
        "AWS_EC2_METADATA_DISABLED": "true",
        "AWS_CONFIG_FILE": os.devnull,
        "AWS_SHARED_CREDENTIALS_FILE": os.devnull,
        "XDG_CACHE_HOME": str(tmp_path / "cache"),
        "no_proxy": "127.0.0.1",
    }.items():
        monkeypatch.setenv(name, value)
    monkeypatch.setitem(fsspec.config.conf, "s3", {})
    return boto3.client("s3")


@pytest.fixture
def bucket(client):
    name = f"lab-{next(_buckets)}"
    client.create_bucket(Bucket=name)
    return name


@pytest.fixture
def lake(bucket):
    return new_lake(f"s3://{bucket}/it's [a] lake")


def keys(client, bucket):
    return [entry["Key"] for entry in client.list_objects_v2(Bucket=bucket).get("Contents", [])]


def test_an_open_connection_sees_later_runs_and_only_runs(client, bucket):
    lake = new_lake(f"s3://{bucket}")
    client.put_object(Bucket=bucket, Key="runs/2027-01/aside/junk.parquet", Body=b"junk")
    with connect(lake.url) as connection:
        assert connection.sql("from results").fetchall() == []
        publish(lake, row(1.0), row(2.0, machine="gpu02"))
        assert connection.sql("select value from comparison() order by 1").fetchall() == [(1,), (2,)]


def test_the_report_is_published_as_a_page(client, bucket):
    lake = new_lake(f"s3://{bucket}")
    publish(lake, row())
    assert publish_page(lake).startswith(f"s3://{bucket}/reports/2")
    assert client.head_object(Bucket=bucket, Key="reports/latest.html")["ContentType"] == "text/html"


def test_a_reader_fetches_packs_and_only_once(lake, monkeypatch, tmp_path):
    monkeypatch.setattr(packs, "MOST_LOOSE_RUNS", 1)
    for day in range(3):
        publish(lake, row(float(day), days_ago=3 - day))
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "another reader"))
    fetched, download = [], Lake.download
    monkeypatch.setattr(Lake, "download", lambda self, targets: (fetched.extend(targets), download(self, targets)))
    for _ in range(2):
        assert open_snapshot(lake, history=False).sql("select value from best").fetchall() == [(2,)]
    assert sorted(name[:5] for name in fetched) == ["packs", "runs/"]
    add_note(lake, "retract", query(lake, "select run_id from latest")[0][0], "bad")
    assert query(lake, "select value from best") == [(1,)]


def test_a_command_needs_no_server_once_it_has_opened_the_lake(lake, monkeypatch):
    def fail(*_, **__):
        raise PeakflowError("no answer")

    publish(lake, row())
    connection = open_snapshot(lake)
    monkeypatch.setattr(S3FileSystem, "find", fail)
    assert connection.sql("select value from results").fetchall() == [(100,)]
    with pytest.raises(PeakflowError, match=r"^no answer$"):
        open_snapshot(lake)


def test_a_write_whose_answer_is_lost_is_not_repeated(lake, client, bucket, monkeypatch):
    write = s3.write

    def write_and_fail(*arguments):
        write(*arguments)
        raise PeakflowError("no answer")

    monkeypatch.setattr(s3, "write", write_and_fail)
    run = leave_spool(lake, row())
    assert [publish_spools()[0].error for _ in range(2)] == ["no answer", None]
    assert [Path(key).name for key in keys(client, bucket)] == ["init.sql", ".keep", f"{run}.parquet"]
    assert query(lake, "select run_id from results") == [(run,)]


def test_nothing_creates_a_bucket_and_publishing_creates_no_lake(client):
    lake = Lake.named("s3://later/lake")
    leave_spool(lake, row())
    with pytest.raises(PeakflowError, match="no bucket later"):
        lake.create()
    assert "no bucket later" in publish_spools()[0].error
    client.create_bucket(Bucket="later")
    assert "no lake at" in publish_spools()[0].error
    assert keys(client, "later") == []
    lake.create()
    assert publish_spools()[0].error is None


def test_wrong_credentials_are_not_repeated_and_lose_nothing(lake, monkeypatch):
    leave_spool(lake, row())
    with monkeypatch.context() as patch:
        patch.setattr(settings, "INITIAL_NO_AUTH_ACTION_COUNT", 0)  # moto now checks keys, and knows none
        with pytest.raises(PeakflowError, match="refused the credentials") as refusal:
            connect(lake.url)
        text = publish_spools()[0].error + "".join(traceback.format_exception(refusal.value))
    text += spool_paths()[0].read_text()
    assert KEY not in text and SECRET not in text
    assert publish_spools()[0].error is None


def test_a_silent_server_is_asked_once_and_the_spools_wait(lake, monkeypatch):
    runs = [leave_spool(lake, row()) for _ in range(2)]
    with monkeypatch.context() as patch, socket.create_server(("127.0.0.1", 0)) as silent:
        patch.setenv("AWS_ENDPOINT_URL", f"http://127.0.0.1:{silent.getsockname()[1]}")
        impatient = {"read_timeout": 0.1, "retries": {"total_max_attempts": 1}}
        patch.setitem(fsspec.config.conf, "s3", {"config_kwargs": impatient})
        assert ["does not answer" in publication.error for publication in publish_spools()] == [True, True]
        silent.setblocking(False)
        silent.accept()[0].close()
        with pytest.raises(BlockingIOError):
            silent.accept()
    S3FileSystem.clear_instance_cache()
    assert [(publication.run_id, publication.error) for publication in publish_spools()] == [(r, None) for r in runs]


def test_a_missing_extra_is_named_and_the_spool_waits(lake, monkeypatch):
    monkeypatch.delitem(sys.modules, "peakflow.lake.s3")
    monkeypatch.setitem(sys.modules, "s3fs", None)
    with pytest.raises(UsageError, match="`s3` extra"):
        connect(lake.url)
    leave_spool(lake, row())
    assert "`s3` extra" in publish_spools()[0].error
    assert spool_paths()


@pytest.mark.parametrize("url", [f"s3://{KEY}:{SECRET}@lab/lake", f"s3://lab/lake?secret={SECRET}", "s3://"])
def test_a_url_holds_only_bucket_and_prefix(url):
    with pytest.raises(UsageError, match="s3://BUCKET/PREFIX") as refusal:
        Lake.named(url)
    assert SECRET not in str(refusal.value)
