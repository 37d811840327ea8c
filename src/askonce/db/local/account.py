"""Which user `LocalServer` runs Postgres as: the caller, unless the caller is root.

Postgres refuses to run as root, so it then runs as `nobody`. Root's folders must stay closed to
other processes of `nobody`, so the server alone keeps root's capability to bypass file permissions.
That gives nothing away, since only root can connect to it. Containers allow this by default, while
they often forbid user namespaces.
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
        "--securebits=+no_setuid_fixup",  # Without this, access(2) ignores the capability.
    ]
