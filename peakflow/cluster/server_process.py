"""The process of the lab's Prefect server. It serves the socket that it inherits, and dies with its parent."""

import asyncio
import json
import os
import socket
from http import HTTPStatus

import uvicorn
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from peakflow.cluster.access import TLS_FILES
from peakflow.cluster.prefect_internals import server_app
from peakflow.system.isolation import adopt

PAUSES = (0.02, 0.05, 0.1, 0.2, 0.4)


class RetryWhenBusy:
    """When two writes meet in SQLite, Prefect undoes one and answers 503, and its client pauses for 2 s or more.

    A fleet's nodes all start at once, so that is common. A retry from here takes a few milliseconds.
    """

    def __init__(self, app: ASGIApp) -> None:
        self._app = app

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http":
            return await self._app(scope, receive, send)
        received: list[Message] = []  # what the app has read so far
        again: list[Message]  # the part of it that this attempt has yet to read
        will_retry: bool

        async def replay() -> Message:
            if again:
                return again.pop(0)
            received.append(await receive())
            return received[-1]

        async def forward(message: Message) -> None:
            nonlocal will_retry
            if message.get("status") == HTTPStatus.SERVICE_UNAVAILABLE:
                will_retry = pause is not None
            if not will_retry:
                await send(message)

        for pause in (*PAUSES, None):
            again, will_retry = list(received), False
            try:
                await self._app(dict(scope), replay, forward)
            except Exception:  # Starlette raises the database's error again once its handler has answered
                if not will_retry:
                    raise
            if not will_retry:
                break
            await asyncio.sleep(pause or 0)
        return None


if __name__ == "__main__":
    listener = socket.socket(fileno=adopt())
    app = RetryWhenBusy(server_app(ephemeral=False))
    certificate, key = json.loads(os.environ[TLS_FILES])
    # Workers hold connections open, which would otherwise keep it from stopping.
    server = uvicorn.Server(
        uvicorn.Config(
            app,
            log_level="warning",
            lifespan="on",
            timeout_graceful_shutdown=3,
            ssl_certfile=certificate,
            ssl_keyfile=key,
        )
    )
    server.run([listener])
    raise SystemExit(not server.started)
