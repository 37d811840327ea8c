"""Installs the Postgres programs that `LocalServer` runs, once for all of a user's servers."""

import subprocess
import sys
from importlib.util import find_spec
from pathlib import Path

import platformdirs

from askonce.db.local.folders import created_atomically
from askonce.errors import SetupError

MAJORS = (15, 16, 17, 18)


def available() -> bool:
    """Whether the `local` extra is installed."""
    return all(find_spec(module) for module in ("rattler", "psutil"))


def install(major: int = 18) -> Path:
    """Return the bin folder of Postgres with pgvector, downloading them the first time.

    Safe to call from several processes at once, in a running event loop, and after an
    interrupted attempt.
    """
    if major not in MAJORS:
        raise ValueError(f"major must be a Postgres version from {MAJORS}, not {major!r}")
    prefix = platformdirs.user_data_path("askonce") / "programs" / str(major)
    if not prefix.exists():
        from filelock import FileLock

        prefix.parent.mkdir(parents=True, exist_ok=True)
        with FileLock(prefix.with_suffix(".lock")):
            if not prefix.exists():
                _download(major, prefix)
    return prefix / "bin"


def _download(major: int, prefix: Path) -> None:
    if not available():
        raise SetupError("The local Postgres needs the 'local' extra: install askonce[local]")
    print(f"Installing Postgres {major} with pgvector in {prefix}", file=sys.stderr, flush=True)
    script = Path(__file__).with_name("download.py")
    with created_atomically(prefix) as draft:
        result = subprocess.run(
            [sys.executable, "-P", script, str(major), draft, prefix],
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            text=True,
        )
        if result.returncode != 0:
            raise SetupError(
                f"Could not install Postgres {major} from conda-forge: {result.stdout.strip()}\n"
                "Check the network and try again, or set ASKONCE_DATABASE_URL."
            )
