"""Installs Postgres and pgvector from conda-forge: `python download.py MAJOR FOLDER PREFIX`.

`programs.py` runs it as a process of its own. That keeps the event loop and threads of rattler, the
conda client, out of an application that may have a loop or may fork. A failure prints its reason.
"""

import asyncio
import sys

import rattler


async def download(major: str, folder: str, prefix: str) -> None:
    """Fill `folder` with programs that work once it is renamed to `prefix`."""
    packages = await rattler.solve(
        ["conda-forge"],
        [f"postgresql {major}.*", "pgvector"],
        virtual_packages=rattler.VirtualPackage.detect(),
    )
    await rattler.install(packages, folder, alternative_target_prefix=prefix, show_progress=True)


if __name__ == "__main__":
    try:
        asyncio.run(download(*sys.argv[1:]))
    except Exception as error:  # rattler's errors have no common root
        print(error)
        sys.exit(1)
