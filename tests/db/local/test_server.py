import os
import signal
import socket
import stat
import subprocess
import sys
from contextlib import ExitStack, chdir
from pathlib import Path

import psutil
import psycopg
import pytest

from askonce.db.local import LocalServer, available, install, programs
from askonce.errors import SetupError

START = """
from askonce.db.local import LocalServer
server = LocalServer(settings={"fsync": "off"})
server.start()
print(server.pid)
"""


def query(server, sql):
    with psycopg.connect(server.url, autocommit=True) as connection:
        cursor = connection.execute(sql)
        return cursor.fetchone()[0] if cursor.description else None


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as listener:
        return listener.getsockname()[1]


@pytest.fixture
def make_server():
    with ExitStack() as stack:

        def make(folder, settings=None, **options):
            server = LocalServer(folder, settings={"fsync": "off", **(settings or {})}, **options)
            stack.callback(server.stop, immediate=True)
            return server

        yield make


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    return tmp_path_factory.mktemp("home")


@pytest.fixture
def server(folder, make_server):
    server = make_server(folder)
    server.start()
    return server


def test_it_is_postgres_with_pgvector_in_utf8_and_off_the_network(server):
    query(server, "CREATE EXTENSION IF NOT EXISTS vector")
    assert query(server, "SELECT '[1,0]'::vector <=> '[0,1]'") == 1
    assert query(server, "SHOW server_encoding") == "UTF8"
    assert query(server, "SHOW listen_addresses") == ""
    assert server.run("psql", server.url, "-Atc", "SELECT 'é'").stdout == "é\n"


def test_start_and_stop_can_be_repeated_and_keep_the_data(server):
    query(server, "CREATE TABLE kept AS SELECT 7")
    pid = server.pid
    server.start()
    assert server.pid == pid
    server.stop()
    server.stop()
    assert (server.running(), server.pid) == (False, None)
    server.start()
    assert query(server, "TABLE kept") == 7


def test_asking_about_a_server_creates_nothing(tmp_path):
    server = LocalServer(tmp_path / "home")
    server.stop()
    assert not server.running()
    assert list(tmp_path.iterdir()) == []


def test_processes_starting_at_once_share_a_server_that_outlives_them(tmp_path, make_server):
    server = make_server(tmp_path)
    starters = [
        subprocess.Popen(
            [sys.executable, "-c", START],
            env={**os.environ, "ASKONCE_HOME": str(tmp_path), "PGPORT": "1", "API_KEY": "secret"},
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            text=True,
            start_new_session=True,
        )
        for _ in range(4)
    ]
    # communicate() returns only once nobody holds the pipe.
    assert {starter.communicate(timeout=100)[0] for starter in starters} == {f"{server.pid}\n"}
    assert os.getsid(server.pid) not in [starter.pid for starter in starters]
    with psycopg.connect(server.url) as connection:
        connection.execute("CREATE TABLE env (line text); COPY env FROM PROGRAM 'env'")
        assert "secret" not in str(connection.execute("TABLE env").fetchall())


def test_it_recovers_from_being_killed_with_a_client_connected(server):
    query(server, "CREATE TABLE survivor AS SELECT 7")
    killed = server.pid
    with psycopg.connect(server.url, autocommit=True):
        os.kill(killed, signal.SIGKILL)
        server.start()
    assert server.pid not in (None, killed)
    assert query(server, "TABLE survivor") == 7


def test_a_reused_pid_is_neither_believed_nor_signalled(server):
    pid_file = server.data_folder / "postmaster.pid"
    _, *rest = pid_file.read_text().splitlines(keepends=True)
    server_user = psutil.Process(server.pid).uids().real
    server.stop()
    with subprocess.Popen(["cat"], stdin=subprocess.PIPE, user=server_user) as stranger:
        pid_file.write_text("".join([f"{stranger.pid}\n", *rest]))
        assert not server.running()
        server.stop()
        server.start()
        assert query(server, "SELECT 1") == 1
        assert stranger.poll() is None


def test_an_empty_pid_file_does_not_block_the_start(server):
    server.stop()
    (server.data_folder / "postmaster.pid").touch()
    server.start()
    assert server.running()


def test_an_awkward_home_with_a_half_made_database_in_it(tmp_path, make_server):
    server = make_server(tmp_path / ("Zoë's files, 100% " * 8))
    abandoned = server.data_folder.with_name("data.draft-1")
    abandoned.mkdir(parents=True)
    (abandoned / "PG_VERSION").write_text("18\n")
    server.start()
    assert query(server, "SHOW data_directory") == str(server.data_folder)
    assert not abandoned.exists()
    socket_folder = Path(query(server, "SHOW unix_socket_directories"))
    assert stat.S_IMODE(socket_folder.stat().st_mode) == 0o700
    server.stop()
    assert not socket_folder.exists()


def test_only_the_owner_can_enter_and_other_folders_stay_closed(server, folder):
    for closed in (folder, server.data_folder.parent):
        status = closed.stat()
        assert (status.st_uid, stat.S_IMODE(status.st_mode)) == (os.geteuid(), 0o700)
    assert psutil.Process(server.pid).uids().effective != 0


@pytest.mark.skipif(os.geteuid() != 0, reason="only root can act as another user")
def test_another_process_of_nobody_cannot_reach_the_socket_or_the_data(server, folder):
    def sees(path):
        return subprocess.run(["test", "-e", path], user=65534).returncode == 0

    # From inside the home, so that the closed folders above it prove nothing.
    with chdir(folder), ExitStack() as restore:
        folder.chmod(0o755)
        restore.callback(folder.chmod, 0o700)
        assert sees("postgres-18")
        for private in ("postgres-18/.s.PGSQL.5432", "postgres-18/data/PG_VERSION"):
            assert not sees(private)


def test_a_link_in_place_of_its_folder_is_refused_and_left_alone(tmp_path):
    (tmp_path / "elsewhere").mkdir()
    (tmp_path / "elsewhere").chmod(0o750)
    (tmp_path / "postgres-18").symlink_to(tmp_path / "elsewhere")
    with pytest.raises(SetupError, match="link or belongs to another user"):
        LocalServer(tmp_path).start()
    assert stat.S_IMODE((tmp_path / "elsewhere").stat().st_mode) == 0o750


def test_a_port_needs_the_password_in_the_url(folder, make_server):
    port = free_port()
    server = make_server(folder, port=port)
    server.start()
    assert query(server, "SELECT host(inet_server_addr())") == "127.0.0.1"
    with pytest.raises(psycopg.OperationalError, match="password"):
        psycopg.connect(server.url, password="a guess")


def test_a_base_backup_starts_as_a_standby_and_can_be_promoted(server, tmp_path, make_server):
    query(server, "CREATE TABLE copied AS SELECT 7")
    standby = make_server(tmp_path, port=free_port())
    server.run("pg_basebackup", "-R", "--no-sync", "-c", "fast", "-D", str(standby.data_folder))
    standby.start()
    assert query(standby, "SELECT pg_is_in_recovery()")
    standby.run("pg_ctl", "promote")
    assert not query(standby, "SELECT pg_is_in_recovery()")
    assert query(standby, "TABLE copied") == 7


def test_failures_say_what_postgres_said(folder, make_server):
    server = make_server(folder, {"work_mem": "lots"})
    with pytest.raises(SetupError, match=r'work_mem.*"lots"'):
        server.start()
    with pytest.raises(SetupError, match=r"pg_dump failed.*connection"):
        server.run("pg_dump")


def test_a_home_that_is_a_file_is_a_setup_error(tmp_path):
    (tmp_path / "home").touch()
    with pytest.raises(SetupError, match="ASKONCE_HOME"):
        LocalServer(tmp_path / "home").start()


def test_an_unsupported_version_is_refused():
    with pytest.raises(ValueError, match="not 14"):
        install(14)


@pytest.fixture
def programs_folder(tmp_path, monkeypatch):
    monkeypatch.setattr(programs.platformdirs, "user_data_path", lambda _: tmp_path / "my data")
    return tmp_path / "my data" / "programs"


async def test_install_works_in_an_event_loop_and_clears_an_interrupted_one(programs_folder, capfd):
    (programs_folder / "18.draft-1" / "bin").mkdir(parents=True)
    bin_folder = install()
    assert install() == bin_folder
    assert [path.name for path in programs_folder.iterdir() if path.is_dir()] == ["18"]
    # Paths are compiled into the programs, and must name where they ended up.
    built = subprocess.check_output([bin_folder / "pg_config", "--configure"], text=True)
    assert f"--prefix={bin_folder.parent}'" in built
    out, err = capfd.readouterr()
    assert (out, err.count("Installing Postgres 18")) == ("", 1)


def test_a_failed_install_says_why_and_leaves_nothing(programs_folder, monkeypatch):
    monkeypatch.setattr(programs, "MAJORS", (99,))
    with pytest.raises(SetupError, match=r"(?s)Could not install.*postgresql 99"):
        install(99)
    assert not any(path.is_dir() for path in programs_folder.iterdir())


@pytest.mark.usefixtures("programs_folder")
def test_a_missing_extra_is_named(monkeypatch):
    assert available()
    monkeypatch.setitem(sys.modules, "rattler", None)
    assert not available()
    with pytest.raises(SetupError, match=r"askonce\[local\]"):
        install()
