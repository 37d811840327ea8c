"""The example application, on two real workers."""

import os
import subprocess
import sys
from contextlib import ExitStack, suppress

import httpx
import psutil
import pytest

from tests.support import eventually


@pytest.fixture
def workers(url, provider, free_port, pytestconfig):
    """A client for each worker: a connection that is kept alive stays with the one that took it."""
    port = free_port()
    command = f"-m uvicorn examples.support_bot:app --workers 2 --port {port} --log-level warning"
    command += " --timeout-keep-alive 120 --timeout-worker-healthcheck 60"

    def connect():
        assert server.poll() is None
        client = stack.enter_context(httpx.Client(base_url=f"http://127.0.0.1:{port}", timeout=90))
        with suppress(httpx.ConnectError):
            return client, psutil.Process(ask(client, "Hello?", tenant="probe")["worker"])

    with ExitStack() as stack:
        environment = os.environ | {"ASKONCE_DATABASE_URL": url}
        server = stack.enter_context(
            subprocess.Popen(
                [sys.executable, *command.split()], env=environment, cwd=pytestconfig.rootpath
            )
        )
        stack.callback(server.terminate)
        one, worker = eventually(connect, within_s=90)
        worker.suspend()  # or it would take the next connection too
        try:
            other, _ = connect()
        finally:
            worker.resume()
        yield one, other


def ask(client, question, tenant="acme"):
    return client.post(f"/{tenant}/ask", json={"question": question}).raise_for_status().json()


def save(client, article, text):
    return client.put(f"/acme/articles/{article}", json={"text": text}).raise_for_status().json()


@pytest.mark.one_node
def test_workers_share_answers_and_an_edit_purges_them(workers, provider, sql):
    one, other = workers
    provider.say = lambda request: request["instructions"].rpartition("\n")[2]
    question, reworded = "How do I reset my password?", "How can I reset my password?"

    assert ask(one, question)["sources"] == []
    assert save(other, "passwords", "Reset a password in Settings.") == {"purged": 1}
    save(other, "delivery", "Delivery is free.")
    fresh, hit = ask(one, question), ask(other, reworded)
    assert (fresh["cached"], hit["cached"], hit["sources"]) == (False, True, ["passwords"])
    assert hit["answer"] == "Reset a password in Settings."
    assert fresh["worker"] != hit["worker"]
    assert ask(other, question, tenant="globex")["answer"] == "No help article covers that."

    ask(one, "Is delivery free?")
    assert save(one, "passwords", "Reset a password by e-mail.") == {"purged": 1}
    assert ask(other, reworded)["answer"] == "Reset a password by e-mail."
    assert ask(other, "Is delivery free?")["cached"]
    assert one.post("/acme/ask", json={"question": " "}).status_code == 422

    # An edit that fails at commit takes its purge back with it.
    sql("ALTER TABLE articles ADD UNIQUE (body) DEFERRABLE INITIALLY DEFERRED")
    failed = one.put("/acme/articles/passwords", json={"text": "Delivery is free."})
    assert failed.status_code == 500
    assert ask(other, reworded)["cached"]
