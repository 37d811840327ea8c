"""An ASGI app that answers OpenAI's chat completions at once, for `proxy.py`.

It also embeds text, with askonce's own English model, so that both semantic caches use the same.
"""

import json

from askonce.embedding import BundledEmbedder

_USAGE = {"prompt_tokens": 150, "completion_tokens": 150, "total_tokens": 300}
_ANSWER = "Send them back within 30 days, in the box that they came in. " * 10
_MESSAGE = {"role": "assistant", "content": _ANSWER}
_embedder = BundledEmbedder()
_completions = 0


def _reply(path, body):
    global _completions
    if path.endswith("/chat/completions"):
        _completions += 1
        head = {"id": f"chatcmpl-{_completions}", "object": "chat.completion", "created": 1}
        choices = [{"index": 0, "message": _MESSAGE, "finish_reason": "stop"}]
        return head | {"model": "small", "choices": choices, "usage": _USAGE}
    if path.endswith("/embeddings"):
        text = json.loads(body)["input"]
        [vector] = _embedder.embed([text] if isinstance(text, str) else text)
        data = [{"object": "embedding", "index": 0, "embedding": vector.tolist()}]
        return {"object": "list", "model": "embedder", "data": data, "usage": _USAGE}
    return {"completions": _completions}


async def app(scope, receive, send):
    body, more = b"", True
    while more:
        message = await receive()
        body, more = body + message.get("body", b""), message.get("more_body")
    reply = json.dumps(_reply(scope["path"], body)).encode()
    headers = [(b"content-type", b"application/json"), (b"content-length", b"%d" % len(reply))]
    await send({"type": "http.response.start", "status": 200, "headers": headers})
    await send({"type": "http.response.body", "body": reply})
