"""A TCP relay on loopback, which makes the tests' Postgres behave like a serverless one."""

import selectors
import socket
import threading
from contextlib import contextmanager, suppress
from socketserver import BaseRequestHandler, ThreadingTCPServer

from psycopg.conninfo import conninfo_to_dict, make_conninfo


class Relay(ThreadingTCPServer):
    """While it is asleep, it holds new connections until `wake`, or else hangs up on them."""

    daemon_threads = True

    def __init__(self, url):
        super().__init__(("127.0.0.1", 0), _Forwarder)
        self.target = "127.0.0.1", int(conninfo_to_dict(url)["port"])
        self.url = make_conninfo(url, host="127.0.0.1", port=self.server_address[1])
        self.clients = set()
        self.connections = self.bytes_sent = 0  # by clients, so far
        self.hangs_up = False
        self.awake = threading.Event()
        self.wake()

    def sleep(self, *, hang_up=False):
        self.hangs_up = hang_up
        self.awake.clear()
        for client in list(self.clients):
            with suppress(OSError):
                client.shutdown(socket.SHUT_RDWR)

    def wake(self):
        self.awake.set()


class _Forwarder(BaseRequestHandler):
    def handle(self):
        relay, client = self.server, self.request
        relay.connections += 1
        if relay.hangs_up and not relay.awake.is_set():
            return
        relay.awake.wait()
        relay.clients.add(client)
        with (
            suppress(OSError),
            socket.create_connection(relay.target) as server,
            selectors.DefaultSelector() as selector,
        ):
            for source, sink in [(client, server), (server, client)]:
                source.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
                selector.register(source, selectors.EVENT_READ, sink)
            while data := (ready := selector.select()[0][0]).fileobj.recv(65_536):
                relay.bytes_sent += len(data) if ready.fileobj is client else 0
                ready.data.sendall(data)
        relay.clients.discard(client)


@contextmanager
def relaying(url):
    with Relay(url) as relay:
        threading.Thread(target=relay.serve_forever, args=(0.01,), daemon=True).start()
        try:
            yield relay
        finally:
            relay.wake()
            relay.shutdown()
