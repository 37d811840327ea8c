import threading

import pytest

from askonce import upgrade
from askonce.admin.connection import opened
from askonce.admin.keys import revoke_key
from tests.integrations.provider import serving
from tests.server.proxy.calls import chat, is_hit
from tests.server.running import Running, in_thread
from tests.support import eventually, execute


@pytest.fixture(autouse=True)
def _refresh_often(monkeypatch):
    monkeypatch.setattr("askonce.server.keyring.REFRESH_EVERY_S", 0.1)


def test_only_the_health_checks_answer_without_a_good_key(serve):
    server = serve()
    key = server.key(None)
    for wrong in (None, "sk-1", key[:-1] + ("1" if key.endswith("0") else "0")):
        with server.client(wrong) as client:
            assert client.get("/health").status_code == client.get("/ready").status_code == 200
            refused = [chat(client), client.get("/metrics"), client.get("/nothing")]
            assert {response.status_code for response in refused} == {401}
    with server.client(key) as client:
        assert client.get("/metrics").status_code == 200


def test_a_key_works_at_once_on_every_copy_until_it_is_revoked(serve, url):
    copies = [serve(), serve()]
    key, other = copies[0].key(None), copies[0].key(None)

    def statuses(key):
        with copies[0].client(key) as first, copies[1].client(key) as second:
            return {first.get("/metrics").status_code, second.get("/metrics").status_code}

    assert statuses(key) == {200}
    with opened(url) as connection:
        revoke_key(connection, key)
    eventually(lambda: statuses(key) == {401})
    assert statuses(other) == {200}


def wait_for_no_connections(url):
    others = "FROM pg_stat_activity WHERE datname = current_database() AND pid <> pg_backend_pid()"
    eventually(lambda: not execute(url, f"SELECT pid {others} AND backend_type = 'client backend'"))


@pytest.mark.one_node
def test_an_idle_server_lets_the_database_sleep_and_misses_no_revocation(make_server, monkeypatch):
    monkeypatch.setattr("askonce.db.database._DISCONNECT_AFTER_S", 0.3)
    (postgres := make_server()).start()
    upgrade(postgres.url)
    kept, revoked = (Running("", postgres.url).key(None) for _ in range(2))
    with (
        in_thread(postgres.url, idle_after_s=0.2) as first,
        in_thread(postgres.url, idle_after_s=0.2) as second,
        in_thread(postgres.url, idle_after_s=0.2) as third,
    ):

        def status(server, key, path="/metrics"):
            with server.client(key) as client:
                return client.get(path).status_code

        wait_for_no_connections(postgres.url)
        with opened(postgres.url) as connection:
            revoke_key(connection, revoked)
        assert status(first, revoked) == 401

        postgres.stop()
        assert status(second, None, "/ready") == 200
        monkeypatch.setattr("askonce.db.database.WAKE_S", 0)
        assert status(second, revoked) == status(second, None, "/ready") == 503

        monkeypatch.setattr("askonce.db.database.WAKE_S", 30)
        (waking := threading.Timer(0.3, postgres.start)).start()
        assert status(third, kept) == 200
        waking.join()


@pytest.mark.one_node
def test_without_the_database_calls_pass_through_for_a_while(make_server):
    postgres = make_server()
    postgres.start()
    upgrade(postgres.url)
    with serving() as provider, in_thread(postgres.url, openai_url=provider.url) as first:
        key = first.key()
        with (
            in_thread(postgres.url, openai_url=provider.url) as patient,
            in_thread(postgres.url, openai_url=provider.url, key_grace_s=0) as strict,
            patient.client(key) as client,
            patient.client(f"ak_{'0' * 12}_{'0' * 64}") as stranger,
            strict.client(key) as refused,
        ):
            postgres.stop()
            eventually(lambda: client.get("/ready").json() == {"status": "degraded"})
            assert chat(client).headers["askonce-reason"] == "database_unavailable"
            assert client.post("/v1/responses", json={"input": "Why?"}).status_code == 200
            assert chat(stranger).status_code == 503
            eventually(
                lambda: refused.get("/ready").status_code == chat(refused).status_code == 503
            )
            postgres.start()
            eventually(lambda: is_hit(chat(client)))
