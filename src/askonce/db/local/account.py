"""Whom the server runs as: the caller, or `nobody` for root, whom Postgres refuses.

Root's folders are closed to `nobody` and must stay so. The server therefore keeps one of root's
capabilities, to pass file permissions, which other processes of `nobody` lack. That gives nothing
away, since only root can connect. Unlike a user namespace, it needs no more than the capabilities
that containers have by default.
"""

import os
import shutil

from askonce.errors import SetupError

_NOBODY = 65534


def uid() -> int:
    return os.geteuid() or _NOBODY


def launcher() -> list[str]:
    """What goes before a command to run it as the server's user."""
    if os.geteuid() != 0:
        return []
    setpriv = shutil.which("setpriv")
    if setpriv is None:
        raise SetupError(
            "Postgres refuses to run as root, and setpriv (from util-linux) is not here to switch "
            "user. Run as an ordinary user, or set ASKONCE_DATABASE_URL."
        )
    return [
        setpriv,
        f"--reuid={_NOBODY}",
        f"--regid={_NOBODY}",
        "--clear-groups",
        "--inh-caps=+dac_override",
        "--ambient-caps=+dac_override",
        "--securebits=+no_setuid_fixup",  # or access(2) would ignore the capability
    ]
