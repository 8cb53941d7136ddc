"""What S3 needs beyond plain fsspec. Importing this needs the `s3` extra."""

import os
from pathlib import Path
from typing import Any

import fsspec
from botocore import exceptions as boto
from s3fs import S3FileSystem

# With the libraries' own limits, a silent server holds a command for minutes.
_LIMITS = {"connect_timeout": 3, "read_timeout": 5, "retries": {"mode": "standard", "total_max_attempts": 3}}


def filesystem() -> Any:
    """The libraries find the credentials and the endpoint: peakflow never holds them."""
    settings = _LIMITS | fsspec.config.conf.get("s3", {}).get("config_kwargs", {})
    # With more concurrency, each read would first ask for the object's size.
    s3 = S3FileSystem(use_listings_cache=False, config_kwargs=settings, max_concurrency=1)
    s3.retries = 1  # Its tries would multiply botocore's.
    return s3


def has_files(folder: str) -> bool:
    # Not isdir(), which takes a missing bucket for a missing folder.
    _, _, bucket, prefix = f"{folder}/".split("/", 3)
    return bool(filesystem().call_s3("list_objects_v2", Bucket=bucket, Prefix=prefix, MaxKeys=1).get("Contents"))


def write(url: str, content: bytes) -> None:
    # An object appears whole or not at all, so it needs no draft. And no makedirs(), which makes buckets.
    kind = {"ContentType": "text/html"} if url.endswith(".html") else {}  # Or a browser would only save it.
    filesystem().pipe_file(url, content, **kind)


def download(url: str, targets: dict[str, Path]) -> None:
    async def fetch(name: str, target: Path) -> None:
        target.write_bytes(await s3._cat_file(f"{url}/{name}"))

    s3, fetches = filesystem(), [fetch(name, target) for name, target in targets.items()]
    fsspec.asyn.sync(s3.loop, fsspec.asyn._run_coros_in_chunks, fetches, batch_size=10)


def why(error: BaseException, url: str) -> str:
    """Explains an error in our own words."""
    if isinstance(error.__cause__, boto.ClientError):  # s3fs wraps these in OSError.
        error = error.__cause__
    if isinstance(error, boto.ClientError):
        code = error.response.get("Error", {}).get("Code")
        if code == "NoSuchBucket":
            return f"there is no bucket {url.split('/')[2]}: check its name and AWS_ENDPOINT_URL, or create it"
        if error.response.get("ResponseMetadata", {}).get("HTTPStatusCode") in (401, 403) or "Token" in str(code):
            return f"the S3 server refused the credentials ({code}): check the keys and their rights"
        return f"the S3 server answered with the error {code}"
    if isinstance(error, boto.NoCredentialsError | boto.PartialCredentialsError | boto.ProfileNotFound):
        return "found no S3 credentials: set AWS_PROFILE, or AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY"
    if isinstance(error, boto.SSLError):
        return "no secure connection to the S3 server: check AWS_ENDPOINT_URL and AWS_CA_BUNDLE"
    if isinstance(error, boto.ConnectionError | boto.HTTPClientError | TimeoutError):
        return f"the S3 server does not answer ({type(error).__name__}): check it and AWS_ENDPOINT_URL"
    if isinstance(error, OSError) and error.errno:
        return os.strerror(error.errno)
    return f"the S3 client failed ({type(error).__name__}): check the keys, the profile and AWS_ENDPOINT_URL"
