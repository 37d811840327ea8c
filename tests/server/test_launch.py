"""`askonce serve` as a process of its own."""

import signal
import socket
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress

import httpx
import psutil
import pytest
from prometheus_client.parser import text_string_to_metric_families

from tests.integrations.provider import serving
from tests.server.proxy.calls import CHAT, body, chat, is_hit
from tests.server.running import as_command
from tests.support import eventually


def hits_in_metrics(server, **key):
    with server.client(server.key(None, **key)) as client:
        families = text_string_to_metric_families(client.get("/metrics").text)
    samples = [sample for family in families for sample in family.samples]
    calls = [sample for sample in samples if sample.name == "askonce_calls_total"]
    return sum(sample.value for sample in calls if sample.labels["outcome"] == "hit")


def is_closed(server):
    try:
        with server.client() as client:
            client.get("/health")
    except httpx.TransportError:
        return True
    return False


@pytest.mark.parametrize(("workers", "stop"), [(1, "SIGTERM"), (2, "SIGINT")])
def test_it_counts_every_hit_and_a_stop_finishes_streams(url, sql, workers, stop):
    with (
        serving() as provider,
        as_command(url, "--openai-url", provider.url, "--workers", str(workers)) as server,
        server.client(key := server.key()) as client,
    ):
        process = psutil.Process(server.process.pid)
        listening = [each for each in process.net_connections() if each.status == "LISTEN"]
        assert {each.laddr.ip for each in listening} == {"127.0.0.1"}

        def hit_on_a_new_connection(_):
            with server.client(key) as another:
                return is_hit(chat(another))

        assert not is_hit(chat(client, headers={"connection": "Upgrade", "upgrade": "h2c"}))
        with ThreadPoolExecutor(8) as pool:
            assert all(pool.map(hit_on_a_new_connection, range(40)))
        assert [hits_in_metrics(server) for _ in range(3)] == [40] * 3
        assert hits_in_metrics(server, namespace="another") == 0
        assert client.get("/metrics").status_code == 403

        address = ("127.0.0.1", client.base_url.port)
        with socket.create_connection(address, 10) as endless, suppress(ConnectionError):
            endless.sendall(b"GET /health HTTP/1.1\r\nx: " + b"x" * 200_000)
            assert endless.recv(12) == b"HTTP/1.1 400"

        provider.may_finish.clear()
        with client.stream("POST", CHAT, json=body("What is suede?", stream=True)) as response:
            server.process.send_signal(signal.Signals[stop])
            eventually(lambda: is_closed(server))
            provider.may_finish.set()
            assert response.read().endswith(b"data: [DONE]\n\n")
        assert server.process.wait(30) == 0
    assert sql("SELECT sum(calls) FROM askonce.counters WHERE outcome = 'hit'") == [(40,)]
    assert sql("SELECT count(*) FROM askonce.entries") == [(2,)]
