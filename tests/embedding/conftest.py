import base64
import json
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer

import numpy as np
import pytest


class Embeddings(BaseHTTPRequestHandler):
    """Embeds a text as [its length, 1], and lists the results last first."""

    def do_POST(self):
        request = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        self.server.requests.append(
            {**request, "path": self.path, "key": self.headers["Authorization"]}
        )
        data = [
            {"index": i, "embedding": base64.b64encode(np.float32([len(text), 1])).decode()}
            for i, text in enumerate(request["input"])
        ]
        for item in data[: self.server.without_index]:
            del item["index"]
        self.send_response(self.server.status)
        self.send_header("Content-Type", "application/json")
        self.end_headers()
        self.wfile.write(json.dumps({"data": data[::-1]}).encode())

    def log_message(self, *args):
        pass


@pytest.fixture
def endpoint():
    """An OpenAI-compatible embeddings server on loopback that records its requests."""
    with HTTPServer(("127.0.0.1", 0), Embeddings) as server:
        server.url = f"http://127.0.0.1:{server.server_port}/v1"
        server.requests, server.status, server.without_index = [], 200, 0
        threading.Thread(target=server.serve_forever, args=[0.01]).start()
        yield server
        server.shutdown()
