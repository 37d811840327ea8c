"""Installs Postgres and pgvector from conda-forge: `python download.py MAJOR FOLDER PREFIX`.

A program of its own, so that rattler's event loop and threads stay out of an application that
may have a loop running, or may fork. The reason for a failure is its standard output.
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
