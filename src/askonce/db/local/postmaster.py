"""Finding a server's main process, without taking its pid file on trust."""

from pathlib import Path

from askonce.errors import needs_extra


def pid(data_folder: Path) -> int | None:
    """The folder's live server. After a crash, its pid file may name a zombie or a stranger."""
    with needs_extra("local", "The local Postgres"):
        import psutil
    try:
        claimed = int((data_folder / "postmaster.pid").read_bytes().splitlines()[0])
        command = psutil.Process(claimed).cmdline()
    except (FileNotFoundError, IndexError, ValueError, psutil.Error):
        return None
    return claimed if str(data_folder) in command and Path(command[0]).name == "postgres" else None
