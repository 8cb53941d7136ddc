"""The process of the embedded Prefect server. It serves the socket that it inherits, and dies with its parent."""

import asyncio
import gc
import os
import socket
import sqlite3
from contextlib import closing, suppress
from pathlib import Path

from peakflow.cluster.prefect_internals import create_database, server_app
from peakflow.system.isolation import adopt

DATABASE, BUILT_BY = Path("prefect.db"), Path("built-by")


def _is_usable(version: str) -> bool:
    with suppress(OSError, sqlite3.Error), closing(sqlite3.connect(DATABASE)) as database:
        database.execute("select count(*) from flow")
        return BUILT_BY.read_text() == version
    return False


async def _serve(listener: socket.socket) -> None:
    gc.disable()  # collections during the imports find nothing, and take a second
    import prefect
    import uvicorn

    if not _is_usable(prefect.__version__):
        # A migration that was killed cannot be resumed. The results are in the lake, so the database can go.
        for path in (BUILT_BY, *Path().glob(f"{DATABASE}*")):
            path.unlink(missing_ok=True)
        await create_database()
        BUILT_BY.write_text(prefect.__version__)
    app = server_app(ephemeral=True)
    gc.freeze()
    gc.enable()
    await uvicorn.Server(uvicorn.Config(app, log_level="error", lifespan="on")).serve([listener])


if __name__ == "__main__":
    inherited = adopt()
    os.chdir(os.environ["PREFECT_HOME"])  # away from any prefect.toml or .env of the user's
    asyncio.run(_serve(socket.socket(fileno=inherited)))
