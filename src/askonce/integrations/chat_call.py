"""One HTTP request to a chat model: reading it, and writing its reply from a hit.

`transport.py` decides what happens to the request, and leaves the bytes and headers to this file.
"""

import json
from contextlib import suppress
from functools import cached_property
from urllib.parse import parse_qsl, urlsplit

from askonce.integrations import response_ids
from askonce.integrations.chat import END_USER, age_s
from askonce.integrations.credentials import aws_key_id, classify_headers, classify_query
from askonce.integrations.exchange import HttpRequest, HttpResponse, without_headers
from askonce.integrations.formats import responses
from askonce.integrations.formats.framing import DONE
from askonce.integrations.formats.routes import Route
from askonce.integrations.shapes import UNCACHEABLE, ChatReply, ChatRequest, Json, require, without
from askonce.results import Result

# A reply may repeat these from its request. They are not stored, and a hit repeats its own.
_ECHOED = (*END_USER, "instructions", "metadata", "previous_response_id")


class ChatCall:
    """A request on one of the routes. `request` is what to send to the provider.

    That differs from the caller's request only if it continues from a sealed response id.
    """

    def __init__(self, request: HttpRequest, route: Route) -> None:
        self.route = route
        self.request = request
        self._headers = classify_headers(request.headers)
        credentials = self._headers.credentials
        self._is_signed = any(map(aws_key_id, credentials.get("authorization", ())))
        if request.identity is not None:
            credentials["authorization"] = [request.identity]
        self._api_key = json.dumps([credentials.get("authorization"), credentials.get("api-key")])
        self._sealed_id: Json = {}
        if route.format is responses and response_ids.PREFIX.encode() in request.body:
            self._unseal()

    @cached_property
    def body(self) -> Json:
        """The request's JSON. It is empty if there is none, which is for the provider to refuse."""
        with suppress(*UNCACHEABLE):
            return dict(json.loads(self.request.body))
        return {}

    @property
    def streams(self) -> bool:
        return self.route.always_streams or bool(self.body.get("stream"))

    def described(self) -> ChatRequest:
        """The request in the terms that all integrations share."""
        route, url = self.route, urlsplit(self.request.url)
        login, _, host = url.netloc.rpartition("@")
        query = classify_query(parse_qsl(url.query, keep_blank_values=True, errors="strict"))
        require(isinstance(self.body.get("stream_options") or {}, dict), "the provider will refuse")
        messages, body = route.format.messages(without(self.body, "stream", "stream_options"))
        credentials = [login, query.credentials, self._headers.credentials]
        settings: Json = {
            "url": [url.scheme, host, route.ending.sub(route.plain_ending, url.path)],
            "query": query.settings,
            "headers": self._headers.settings,
            "body": body,
        }
        needs_own_id = self._needs_own_id()
        if needs_own_id:
            settings["caller"] = [credentials, body]
        return ChatRequest(
            messages, settings, credentials, self._headers.cache_control, needs_own_id
        )

    def reply(self, body: Json) -> ChatReply:
        """What to store of the provider's reply."""
        if isinstance(body.get("metadata"), dict):  # A gateway may name the user unasked.
            body = body | {"metadata": without(body["metadata"], *END_USER)}
        echoed = [key for key in _ECHOED if key in body and (key in self.body or key in END_USER)]
        return self.route.format.reply(body | dict.fromkeys(echoed), self.body)

    def response(self, hit: Result, *, repeats: bool) -> HttpResponse:
        """The response to a hit. `repeats` says that it was stored for this very request."""
        reply = hit.metadata["reply"]
        if not repeats and not self._needs_own_id():
            reply = self.route.format.for_another_asker(reply)
            if self._can_be_continued():
                reply["id"] = response_ids.sealed_id(self.body, hit.answer or "", self._api_key)
        sent = self.body | self._sealed_id
        reply = reply | {key: sent[key] for key in _ECHOED if key in reply and key in sent}
        reply["cached"] = True
        if self.streams:
            framing = self.route.framing
            content_type = framing.content_type
            body = b"".join(
                framing.encode(event if event is DONE else event | {"cached": True})
                for event in self.route.format.events(reply, self.body)
            )
        else:
            content_type, body = "application/json", json.dumps(reply).encode()
        headers = [("content-type", content_type), ("age", f"{age_s(hit.metadata):.0f}")]
        return HttpResponse(200, [*headers, ("askonce-hit-id", str(hit.hit_id))], body)

    def _can_be_continued(self) -> bool:
        return self.route.format is responses and self.body.get("store") is not False

    def _needs_own_id(self) -> bool:
        """Unsealing an id would break a signature, so such a caller gets only the provider's."""
        return self._is_signed and self._can_be_continued()

    def _unseal(self) -> None:
        whole = response_ids.with_sealed_turn(self.body, self._api_key)
        if whole is not self.body:
            self._sealed_id = {"previous_response_id": self.body["previous_response_id"]}
            self.body = whole
            headers = without_headers(self.request.headers, "content-length")
            self.request = self.request._replace(headers=headers, body=json.dumps(whole).encode())
