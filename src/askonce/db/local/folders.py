"""The local Postgres's folders: closed to other users, and made whole or not at all."""

import os
import shutil
import stat
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from askonce.db.local import account
from askonce.errors import SetupError


def make_private(folder: Path) -> None:
    """Create the folder if need be and close it to other users. Refuses someone else's."""
    folder.mkdir(mode=0o700, parents=True, exist_ok=True)
    status = folder.lstat()
    if not stat.S_ISDIR(status.st_mode) or status.st_uid not in (os.geteuid(), account.uid()):
        raise SetupError(
            f"{folder} is a link or belongs to another user, so the local Postgres would not be "
            "private there. Remove it, or set ASKONCE_HOME to another folder."
        )
    os.chown(folder, os.geteuid(), -1, follow_symlinks=False)
    folder.chmod(0o700)


@contextmanager
def created_atomically(folder: Path) -> Iterator[Path]:
    """Yield a draft that becomes `folder` if the block succeeds. The caller holds a lock."""
    prefix = f"{folder.name}.draft-"
    for abandoned in folder.parent.glob(f"{prefix}*"):
        shutil.rmtree(abandoned, ignore_errors=True)
    # A new name each time: the children of a killed process may still be writing to the old one.
    draft = Path(tempfile.mkdtemp(prefix=prefix, dir=folder.parent))
    try:
        yield draft
        draft.rename(folder)
    finally:
        shutil.rmtree(draft, ignore_errors=True)
