"""Installs conda-forge's Redis server into the folder named on the command line."""

import asyncio
import os
import sys

from rattler import VirtualPackage, install, solve


async def _install(prefix: str) -> None:
    records = await solve(
        ["conda-forge"], ["redis-server >=7"], virtual_packages=VirtualPackage.detect()
    )
    await install(records, prefix, show_progress=False)


if __name__ == "__main__":
    asyncio.run(_install(sys.argv[1]))
    # The installer's native threads can crash an interpreter that shuts down around them.
    os._exit(0)
