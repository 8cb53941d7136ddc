"""The process of the private Prefect server. It serves the socket that it inherits, and dies with its parent."""

import gc
import os
import socket

from peakflow.isolation import adopt

if __name__ == "__main__":
    listener = socket.socket(fileno=adopt())
    os.chdir(os.environ["PREFECT_HOME"])  # away from any prefect.toml or .env of the user's
    gc.disable()  # collections during the imports find nothing, and take a second

    import uvicorn
    from prefect.server.api.server import create_app

    app = create_app(ephemeral=True, final=True)
    gc.freeze()
    gc.enable()
    uvicorn.Server(uvicorn.Config(app, log_level="error", lifespan="on")).run([listener])
