"""Puts data as JSON, scripts and the chart library into one file."""

import base64
import hashlib
import json
import zlib
from collections.abc import Mapping
from importlib.resources import files
from string import Template

from duckdb import DuckDBPyConnection

from peakflow.lake.views import sql_text

# They share one scope, in this order.
_SCRIPTS = (
    "common", "plot", "paged", "address", "attention", "fleet", "card", "counters", "tables", "charts", "history",
    "main",
)  # fmt: skip


class Json(str):
    """Text that is JSON already. A fleet has a million numbers, which DuckDB writes much faster than Python."""


def query_json(connection: DuckDBPyConnection, name: str, **parameters: object) -> Json:
    """The rows of a file of sql/queries, as a list of objects."""
    objects = connection.execute(f"select to_json(found) from ({sql_text(f'queries/{name}')}) as found", parameters)
    return Json("[" + ",".join(text for (text,) in objects.fetchall()) + "]")


def render(data: Mapping[str, object]) -> str:
    """The data travels compressed and in base64, so no name in it can be taken for markup."""
    page = files("peakflow.report") / "page"
    ours = '"use strict";\n' + "\n".join((page / f"{name}.js").read_text(encoding="utf-8") for name in _SCRIPTS)
    plotly = (files("plotly") / "package_data" / "plotly.min.js").read_text(encoding="utf-8")
    return Template((page / "index.html").read_text(encoding="utf-8")).substitute(
        style=(page / "style.css").read_text(encoding="utf-8"),
        data=_base64(zlib.compress(_json(data).encode(), level=3)),
        script=ours,
        plotly=plotly,
        hashes=" ".join(f"'sha256-{_base64(hashlib.sha256(text.encode()).digest())}'" for text in (ours, plotly)),
    )


def _json(value: object) -> str:
    if isinstance(value, Mapping):
        return "{" + ",".join(f"{json.dumps(key)}:{_json(item)}" for key, item in value.items()) + "}"
    return value if isinstance(value, Json) else json.dumps(value, allow_nan=False)


def _base64(content: bytes) -> str:
    return base64.b64encode(content).decode()
