"""A lake's bucket, through s3fs. Importing this needs the `s3` extra."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import fsspec
from botocore import exceptions as boto
from s3fs import S3FileSystem

from peakflow.errors import PeakflowError

# With the libraries' own limits, a silent server holds a command for minutes.
_PATIENCE = {"connect_timeout": 3, "read_timeout": 5, "retries": {"mode": "standard", "total_max_attempts": 3}}


class Bucket:
    """Credentials and endpoint are found by the libraries: peakflow never holds them."""

    def __init__(self, url: str) -> None:
        self._url = url
        self._name, _, self._runs = f"{url}/runs/".partition("://")[2].partition("/")
        settings = _PATIENCE | fsspec.config.conf.get("s3", {}).get("config_kwargs", {})
        self._s3 = S3FileSystem(use_listings_cache=False, config_kwargs=settings)
        self._s3.retries = 1  # Its tries would multiply botocore's.

    def has_runs(self) -> bool:
        # Not isdir(), which takes a missing bucket for a missing folder.
        with self._explaining("read"):
            listing = self._s3.call_s3("list_objects_v2", Bucket=self._name, Prefix=self._runs, MaxKeys=1)
        return bool(listing.get("Contents"))

    def read(self, name: str) -> bytes | None:
        with self._explaining("read"):
            try:
                return bytes(self._s3.cat_file(f"{self._url}/{name}", max_concurrency=1))
            except FileNotFoundError:
                return None

    def write(self, name: str, content: bytes) -> None:
        # An object appears whole or not at all, so it needs no draft. And no makedirs(), which makes buckets.
        kind = {"ContentType": "text/html"} if name.endswith(".html") else {}  # Or a browser would only save it.
        with self._explaining("write to"):
            self._s3.pipe_file(f"{self._url}/{name}", content, **kind)

    def remove(self, name: str) -> None:
        with self._explaining("write to"):
            self._s3.rm_file(f"{self._url}/{name}")

    def find(self, folder: str) -> dict[str, Any]:
        with self._explaining("read"):
            return dict(self._s3.find(f"{self._url}/{folder}", detail=True))  # One flat listing, not one per month.

    def download(self, targets: dict[str, Path]) -> None:
        async def fetch(name: str, target: Path) -> None:
            target.write_bytes(await self._s3._cat_file(f"{self._url}/{name}", max_concurrency=1))

        with self._explaining("read"):
            fetches = [fetch(name, target) for name, target in targets.items()]
            fsspec.asyn.sync(self._s3.loop, fsspec.asyn._run_coros_in_chunks, fetches, batch_size=10)

    @contextmanager
    def _explaining(self, action: str) -> Iterator[None]:
        try:
            yield
        except Exception as error:
            # Neither quoted nor chained: a server's or a library's words may repeat a key.
            raise PeakflowError(f"cannot {action} the lake {self._url}: {self._why(error)}") from None

    def _why(self, error: BaseException) -> str:
        if isinstance(error.__cause__, boto.ClientError):  # s3fs wraps these in OSError.
            error = error.__cause__
        if isinstance(error, boto.ClientError):
            code = error.response.get("Error", {}).get("Code")
            if code == "NoSuchBucket":
                return f"there is no bucket {self._name}: check its name and AWS_ENDPOINT_URL, or create it"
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
