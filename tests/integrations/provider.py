"""A server on loopback that speaks OpenAI's and Anthropic's wire formats to the real SDKs."""

import base64
import gzip
import json
import os
import re
import struct
import threading
import zlib
from contextlib import contextmanager, nullcontext, suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from unittest import mock

TOKENS = 30


class Provider(ThreadingHTTPServer):
    """Its nth reply is "This is answer n.", unless a test sets `say` or `ending`."""

    daemon_threads = True
    request_queue_size = 64

    def __init__(self):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.url = f"http://127.0.0.1:{self.server_port}"
        self.reset()

    def reset(self):
        self.requests = []
        self.headers = []  # of each request
        self.reply_headers = {}
        self.edit = lambda reply, events: None  # may change a reply before it is sent
        self.respond = None  # if set, it is given the request's handler and writes the reply
        self.failures = 0  # how many of the next requests get a 500
        self.say = lambda body: f"This is answer {len(self.requests)}."
        self.ending = "stop"  # or length, tool, refusal, error, or dropped (a stream ends early)
        self.may_finish = threading.Event()  # a stream waits for it half-way
        self.may_finish.set()

    @property
    def environment(self):
        return {
            "OPENAI_BASE_URL": f"{self.url}/v1",
            "OPENAI_API_KEY": "test",
            "ANTHROPIC_BASE_URL": self.url,
            "ANTHROPIC_API_KEY": "test",
        }


@contextmanager
def serving():
    """Run a Provider, and point the environment of this process and its children at it."""
    with Provider() as provider, mock.patch.dict(os.environ, provider.environment):
        threading.Thread(target=provider.serve_forever, args=(0.002,), daemon=True).start()
        try:
            yield provider
        finally:
            provider.may_finish.set()
            provider.shutdown()


class _Handler(BaseHTTPRequestHandler):
    def log_message(self, *_):
        pass

    def do_GET(self):
        self._send(200, {"object": "list", "data": [{"id": "small"}], "has_more": False})

    def do_POST(self):
        provider = self.server
        body = json.loads(self.rfile.read(int(self.headers["content-length"])))
        provider.requests.append(body)
        provider.headers.append(self.headers)
        if provider.respond:
            return provider.respond(self)
        provider.failures -= 1
        if provider.ending == "error" or provider.failures >= 0:
            return self._send(500, {"error": {"type": "api_error", "message": "overloaded"}})
        action = re.split("[/:]", self.path.partition("?")[0])[-1]
        speak = _FORMATS.get(action, _message)
        body = {"model": "small"} | body  # the clouds name it in the path
        reply, events = speak(body, provider.say(body), provider.ending, len(provider.requests))
        provider.edit(reply, events)
        is_bedrock_stream = action == "invoke-with-response-stream"
        if not body.get("stream") and not is_bedrock_stream:
            return self._send(200, reply)
        kind = "application/vnd.amazon.eventstream" if is_bedrock_stream else "text/event-stream"
        with suppress(ConnectionError), self._begin(200, kind) as out:
            for number, event in enumerate(events):
                if number == len(events) // 2:
                    out.flush()
                    assert provider.may_finish.wait(30)
                    if provider.ending == "dropped":
                        return None
                out.write(_aws_frame(event) if is_bedrock_stream else _server_sent(event))
            if speak is _completion:
                out.write(b"data: [DONE]\n\n")
        return None

    def _begin(self, status, content_type):
        """Send the headers, and return the file to write the body to."""
        self.send_response(status)
        for name, value in ({"content-type": content_type} | self.server.reply_headers).items():
            self.send_header(name, value)
        self.end_headers()
        if "content-encoding" in self.server.reply_headers:
            return gzip.GzipFile(fileobj=self.wfile, mode="wb")
        return nullcontext(self.wfile)

    def _send(self, status, body):
        with self._begin(status, "application/json") as out:
            out.write(json.dumps(body).encode())


def _server_sent(event):
    name = f"event: {event['type']}\n" if "type" in event else ""
    return f"{name}data: {json.dumps(event)}\n\n".encode()


def _aws_frame(event):
    headers = b"\x0b:event-type\x07\x00\x05chunk\x0d:message-type\x07\x00\x05event"
    chunk = base64.b64encode(json.dumps(event).encode()).decode()
    payload = json.dumps({"bytes": chunk, "p": "padding"}).encode()
    frame = struct.pack(">II", len(headers) + len(payload) + 16, len(headers))
    frame += struct.pack(">I", zlib.crc32(frame)) + headers + payload
    return frame + struct.pack(">I", zlib.crc32(frame))


def _words(text):
    return re.findall(r"\s*\S+", text)


def _completion(body, text, ending, number):
    call = {"id": "c1", "type": "function", "function": {"name": "look_up", "arguments": "{}"}}
    extra = {"tool": {"tool_calls": [call | {"index": 0}]}, "refusal": {"refusal": "No."}}
    extra = extra.get(ending, {})
    reason = "length" if ending == "length" else "stop"  # as when tool_choice names a tool
    head = {"id": f"chatcmpl-{number}", "created": 1, "model": body["model"]}
    usage = {"prompt_tokens": 20, "completion_tokens": 10, "total_tokens": TOKENS}
    message = {"role": "assistant", "content": text, **extra}
    indexes = range(body.get("n") or 1)
    choices = [{"index": n, "message": message, "finish_reason": reason} for n in indexes]
    deltas = [{"role": "assistant", "content": ""}, *({"content": w} for w in _words(text)), extra]
    pieces = [*((delta, None) for delta in deltas), ({}, reason)]
    chunk = head | {"object": "chat.completion.chunk"}
    events = [
        chunk | {"choices": [{"index": n, "delta": delta, "finish_reason": finish}]}
        for delta, finish in pieces
        for n in indexes
    ]
    if body.get("stream_options", {}).get("include_usage"):
        events.append(chunk | {"choices": [], "usage": usage})
    return head | {"object": "chat.completion", "choices": choices, "usage": usage}, events


def _response(body, text, ending, number):
    part = {"type": "output_text", "text": text, "annotations": []}
    item = {"type": "message", "id": f"msg_{number}", "role": "assistant", "status": "completed"}
    refusal = [{"type": "refusal", "refusal": "No."}] if ending == "refusal" else []
    output = [item | {"content": [part, *refusal]}]
    if ending == "tool":
        output.append({"type": "function_call", "call_id": "c1", "name": "f", "arguments": "{}"})
    status = "incomplete" if ending == "length" else "completed"
    usage = {"input_tokens": 20, "output_tokens": 10, "total_tokens": TOKENS}
    usage |= {"input_tokens_details": {"cached_tokens": 5, "cache_write_tokens": 0}}
    usage |= {"output_tokens_details": {"reasoning_tokens": 0}}
    reply = {"id": f"resp_{number}", "object": "response", "created_at": 1, "model": body["model"]}
    reply |= {"parallel_tool_calls": True, "tool_choice": "auto", "tools": [], "error": None}
    reply |= {"text": {"format": {"type": "text"}}, "reasoning": {"effort": None}, "top_p": 1.0}
    reply |= {key: body.get(key) for key in ("instructions", "user", "safety_identifier")}
    reply |= {"previous_response_id": body.get("previous_response_id")}
    reply |= {"status": status, "output": output, "usage": usage}
    at = {"item_id": item["id"], "output_index": 0, "content_index": 0}
    events = [
        ("created", {"response": reply | {"status": "in_progress", "output": [], "usage": None}}),
        ("output_item.added", {"output_index": 0, "item": item | {"content": []}}),
        ("content_part.added", at | {"part": part | {"text": ""}}),
        *(("output_text.delta", at | {"delta": word, "logprobs": []}) for word in _words(text)),
        ("output_item.done", {"output_index": 0, "item": output[0]}),
        (status, {"response": reply}),
    ]
    return reply, [
        {"type": f"response.{kind}", "sequence_number": n, **fields}
        for n, (kind, fields) in enumerate(events)
    ]


def _message(body, text, ending, number):
    said = [{"type": "text_delta", "text": word} for word in _words(text)]
    blocks = [({"type": "text", "text": text}, {"text": ""}, said)]
    if body.get("thinking"):
        thought = {"type": "thinking", "thinking": "Let me see.", "signature": "signed"}
        deltas = [{"type": "thinking_delta", "thinking": word} for word in _words("Let me see.")]
        deltas.append({"type": "signature_delta", "signature": "signed"})
        blocks.insert(0, (thought, {"thinking": "", "signature": ""}, deltas))
    if ending == "tool":
        blocks.append(({"type": "tool_use", "id": "c1", "name": "f", "input": {}}, {}, []))
    reasons = {"length": "max_tokens", "tool": "tool_use", "refusal": "refusal"}
    stop = {"stop_reason": reasons.get(ending, "end_turn"), "stop_sequence": None}
    head = {"id": f"msg_{number}", "type": "message", "role": "assistant", "model": body["model"]}
    begun = head | {"content": [], "usage": {"input_tokens": 20, "output_tokens": 1}}
    events = [{"type": "message_start", "message": begun | dict.fromkeys(stop)}]
    for index, (block, empty, deltas) in enumerate(blocks):
        events += [
            {"type": "content_block_start", "index": index, "content_block": block | empty},
            *({"type": "content_block_delta", "index": index, "delta": each} for each in deltas),
            {"type": "content_block_stop", "index": index},
        ]
    events += [
        {"type": "message_delta", "delta": stop, "usage": {"output_tokens": 10}},
        {"type": "message_stop"},
    ]
    usage = {"input_tokens": 20, "output_tokens": 10}
    return head | stop | {"content": [block for block, *_ in blocks], "usage": usage}, events


_FORMATS = {"completions": _completion, "responses": _response, "messages": _message}
