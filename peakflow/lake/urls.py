"""Keeps secrets out of a lake's URL, which spreads to messages, spools and the parameters that Prefect shows."""

import re
from urllib.parse import unquote

from peakflow.errors import UsageError

# With one slash too, which is what a typing mistake or `pathlib` makes of a URL.
_SCHEME = re.compile(r"(?:^|::)\s*([\w+.-]+):/+")


def refuse_secrets(url: str) -> None:
    if re.search(r"(?i)(^|::)s3a?://", url) and not re.fullmatch(r"s3a?://[\w.-]+(/[^?#@]*)?", url):
        raise UsageError("a lake on S3 is named s3://BUCKET/PREFIX, with no keys, port or options (docs/lake.md)")
    if _may_hold_secret(url):
        raise UsageError(
            "a lake's URL cannot hold a password, a token or options, so it has no `?`, no `#` and no `@` after a `:`."
            " Put them in fsspec's settings (docs/lake.md)"
        )


def without_secrets(url: str) -> str:
    """For a URL that an earlier release let into a spool."""
    return f"{url.partition(':')[0]}://..." if _may_hold_secret(url) else url


def _may_hold_secret(url: str) -> bool:
    # No parser can tell where the host begins, since a password may hold `/` and `@`, and a user's name `@`.
    parts = _SCHEME.split(unquote(url))
    if len(parts) == 1:
        parts = ["", "", url.partition("://")[2]]
    for scheme, rest in zip(parts[1::2], parts[2::2], strict=True):
        has_login = ":" in rest.rpartition("@")[0]
        # On the web, a token often stands in the place of the user's name.
        has_token = scheme.lower() in ("http", "https") and "@" in rest.partition("/")[0]
        if has_login or has_token or re.search(r"[?#]|[;&]\w+=", rest):
            return True
    return False
