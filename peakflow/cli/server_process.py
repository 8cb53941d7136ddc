"""The process of the lab's Prefect server. It serves the socket that it inherits, and dies with its parent."""

import socket

from peakflow.isolation import adopt

if __name__ == "__main__":
    listener = socket.socket(fileno=adopt())

    import uvicorn
    from prefect.server.api.server import create_app

    # Workers hold connections open, which would otherwise keep it from stopping.
    config = uvicorn.Config(create_app(final=True), log_level="warning", lifespan="on", timeout_graceful_shutdown=3)
    server = uvicorn.Server(config)
    server.run([listener])
    raise SystemExit(not server.started)
