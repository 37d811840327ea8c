"""`LocalServer`, which creates, starts and stops the local Postgres. The tests use it too."""

import hashlib
import os
import secrets
import shlex
import shutil
import signal
import subprocess
import time
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import IO
from urllib.parse import quote

import platformdirs

from askonce.db.local import account
from askonce.db.local.folders import created_atomically, make_private
from askonce.db.local.programs import install
from askonce.errors import SetupError, needs_extra

_TIMEOUT_S = 120
_SOCKET_FOLDER_BYTES = 85  # macOS allows a socket's path 103 bytes, and its name takes up to 15.
_PASSWORD_FILE = "askonce.password"  # It is in the data folder, so a base backup includes it.


class LocalServer:
    """A Postgres with pgvector that keeps its data in `folder` and outlives this process.

    `folder` defaults to $ASKONCE_HOME, then to the user's data folder. The server listens on a
    Unix socket that other users cannot reach. Given a `port`, it also listens on 127.0.0.1, with
    a password. `port` and `settings` take effect when a stopped server starts.
    """

    def __init__(
        self,
        folder: Path | None = None,
        *,
        major: int = 18,
        port: int | None = None,
        settings: Mapping[str, str] = {},
    ) -> None:
        home = folder or os.environ.get("ASKONCE_HOME") or platformdirs.user_data_path("askonce")
        self._folder = Path(home).expanduser().resolve() / f"postgres-{major}"
        self._major = major
        self._tcp = port is not None
        self._port = port or 5432
        self._settings = dict(settings)
        self._socket_folder = _socket_folder(self._folder)
        host = quote(str(self._socket_folder))
        self._socket_url = f"postgresql://postgres@/postgres?host={host}&port={self._port}"
        self.data_folder = self._folder / "data"
        self.log_file = self._folder / "server.log"

    @property
    def url(self) -> str:
        """The superuser's URL. With a `port` it is the TCP one, known after the first start."""
        if self._tcp:
            password = (self.data_folder / _PASSWORD_FILE).read_text()
            return f"postgresql://postgres:{password}@127.0.0.1:{self._port}/postgres"
        return self._socket_url

    @property
    def pid(self) -> int | None:
        """The server's process id, or None when it is stopped."""
        with needs_extra("local", "The local Postgres"):
            import psutil
        try:
            claimed = int((self.data_folder / "postmaster.pid").read_bytes().splitlines()[0])
            command = psutil.Process(claimed).cmdline()
        except (FileNotFoundError, IndexError, ValueError, psutil.Error):
            return None
        # After a crash, the pid file may name a dead process or one that has reused the id.
        is_ours = str(self.data_folder) in command and Path(command[0]).name == "postgres"
        return claimed if is_ours else None

    def running(self) -> bool:
        return self.pid is not None

    def start(self) -> None:
        """Install, create and start whatever is missing, and return once the server is ready."""
        with self._lock():
            if not (self.data_folder / "PG_VERSION").exists():
                self._create()
            self._wait(self._launch_unless_alive, "start")

    def stop(self, *, immediate: bool = False) -> None:
        """Stop the server if it runs. `immediate` skips the checkpoint, as a crash would."""
        if not self._folder.exists():
            return
        with self._lock():
            if pid := self.pid:
                # `pg_ctl stop` would wait in vain for a server that was killed a moment ago.
                with suppress(ProcessLookupError):
                    os.kill(pid, signal.SIGQUIT if immediate else signal.SIGINT)
                self._wait(lambda: not self.running(), "stop")
            if self._socket_folder != self._folder:
                shutil.rmtree(self._socket_folder)

    def run(self, program: str, *args: str) -> subprocess.CompletedProcess[str]:
        """Run a Postgres program as the server's user, aimed at this server by default.

        Captures its output as text, and raises SetupError if it fails.
        """
        result = self._spawn(program, *args, output=subprocess.PIPE)
        if result.returncode != 0:
            raise SetupError(f"{program} failed for the local Postgres: {result.stderr.strip()}")
        return result

    @contextmanager
    def _lock(self) -> Iterator[None]:
        from filelock import FileLock

        try:
            make_private(self._folder)
            with FileLock(self._folder / "lock"):
                make_private(self._socket_folder)
                yield
        except OSError as error:
            raise SetupError(
                f"The local Postgres cannot use its files: {error}. Mend that, or set "
                "ASKONCE_HOME to another folder or ASKONCE_DATABASE_URL to another database."
            ) from error

    def _wait(self, done: Callable[[], bool], action: str) -> None:
        deadline = time.monotonic() + _TIMEOUT_S
        while not done():
            if time.monotonic() > deadline:
                raise SetupError(
                    f"The local Postgres did not {action} in {_TIMEOUT_S} s. See {self.log_file}"
                )
            time.sleep(0.02)

    def _create(self) -> None:
        with created_atomically(self.data_folder) as draft:
            os.chown(draft, account.uid(), -1)
            password = self._folder / _PASSWORD_FILE
            password.write_text(secrets.token_hex(16))
            self.run(
                "initdb",
                f"--pgdata={draft}",
                "--username=postgres",
                f"--pwfile={password}",
                "--auth-local=trust",  # Only the owner can enter the socket's folder.
                "--auth-host=scram-sha-256",
                "--encoding=UTF8",
                "--no-locale",
                *(["--no-sync"] if self._settings.get("fsync") == "off" else []),
            )
            password.rename(draft / _PASSWORD_FILE)

    def _launch_unless_alive(self) -> bool:
        """Launch the server unless one is alive, and say whether it is ready."""
        from psycopg.pq import PGconn, Ping

        # The server may run in another container that shares the folder, so ask its socket too.
        answer = PGconn.ping(f"{self._socket_url}&connect_timeout=2".encode())
        if answer in (Ping.OK, Ping.REJECT) or self.running():
            return answer == Ping.OK
        # Postgres would take a zombie or a reused pid in these files for a live server.
        (self.data_folder / "postmaster.pid").unlink(missing_ok=True)
        (self._socket_folder / f".s.PGSQL.{self._port}.lock").unlink(missing_ok=True)
        return self._launch()

    def _launch(self) -> bool:
        if self.log_file.exists():
            self.log_file.replace(self.log_file.with_suffix(".previous.log"))
        with self.log_file.open("a") as log:
            options = f"--options={shlex.join(self._options())}"
            timeout = f"--timeout={_TIMEOUT_S}"
            if self._spawn("pg_ctl", "start", "--silent", timeout, options, output=log).returncode:
                said = self.log_file.read_text(errors="replace").strip()
                if "is still in use" in said:
                    return False  # A killed server's children have not exited yet. Try again.
                raise SetupError(f"The local Postgres did not start:\n{said[-2000:]}")
        return True

    def _options(self) -> list[str]:
        settings = {
            "listen_addresses": "127.0.0.1" if self._tcp else "",
            "port": str(self._port),
            "unix_socket_directories": str(self._socket_folder),
            "dynamic_shared_memory_type": "mmap",  # This puts it in the private data folder.
            **self._settings,
        }
        return ["-D", str(self.data_folder), *(f"--{k}={v}" for k, v in settings.items())]

    def _spawn(
        self, program: str, *args: str, output: int | IO[str]
    ) -> subprocess.CompletedProcess[str]:
        return subprocess.run(
            [*account.launcher(), install(self._major) / program, *args],
            # The server outlives the application, so it gets none of its secrets or PG* settings.
            env={
                "PATH": os.defpath,
                "LC_ALL": "C",
                "PGDATA": str(self.data_folder),
                "PGHOST": str(self._socket_folder),
                "PGPORT": str(self._port),
                "PGUSER": "postgres",
            },
            cwd="/",
            stdin=subprocess.DEVNULL,
            stdout=output,
            stderr=output,
            encoding="utf-8",
            errors="replace",
        )


def _socket_folder(folder: Path) -> Path:
    """The server's own folder, unless its path is too long for a socket or holds a comma."""
    path = os.fsencode(folder)
    if len(path) <= _SOCKET_FOLDER_BYTES and b"," not in path:
        return folder
    # $TMPDIR may be long and differ between processes, which must all find the same folder.
    return Path("/tmp") / f"askonce-{os.geteuid()}-{hashlib.sha256(path).hexdigest()[:16]}"
