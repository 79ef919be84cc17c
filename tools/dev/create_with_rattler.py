"""Makes a conda environment where there is no conda tool: python create_with_rattler.py PREFIX PACKAGE..."""

import asyncio
import os
import sys

import rattler


async def create(prefix: str, packages: list[str]) -> None:
    records = await rattler.solve(["conda-forge"], packages, virtual_packages=rattler.VirtualPackage.detect())
    await rattler.install(records, prefix, show_progress=sys.stderr.isatty())


if __name__ == "__main__":
    asyncio.run(create(sys.argv[1], sys.argv[2:]))
    os._exit(0)  # Rattler's threads can crash an interpreter that shuts down around them.
