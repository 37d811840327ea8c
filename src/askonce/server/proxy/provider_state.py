"""Keeping tenants out of each other's data at the provider, where they all share one account.

A call can name things that the provider stores: an earlier response or one of its items, a
conversation, a file. The provider would hand those to any tenant that has learnt the id.

So each id in a reply of the Responses API gets a *tag*, a signature over the id and the tenant. A
call may name an id only with its tag, which is removed before the call goes upstream. All else that
the provider stores was put there without the proxy, and only a key with the permission
`provider_state` may name it.
"""

import hmac
import json
import re
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

from starlette.exceptions import HTTPException

from askonce.integrations.shapes import UNCACHEABLE, Json

_ID_FIELDS = {
    *("file_id", "file_ids", "vector_store_ids", "skill_id"),
    *("conversation", "container", "container_id"),
}
_OBJECTS_WITH_AN_ID = {"conversation", "container", "prompt", "audio"}
# Objects under these names are the application's own, and may have fields of any name.
_FREE_FORM = {"parameters", "input_schema", "schema", "metadata", "input", "variables"}
# Items of these types are complete without their id.
_WHOLE_ITEMS = (
    *("message", "function_call", "function_call_output"),
    *("custom_tool_call", "custom_tool_call_output"),
)
_DATA_LINE = re.compile(rb"^data: ?(\{[^\r\n]*)", re.MULTILINE)
_TAG_MARK = "_ak"


def parsed(body: bytes) -> Json:
    """A request's JSON. If the provider might read it differently, no check of it would hold."""

    def without_repeats(fields: list[tuple[str, Any]]) -> Json:
        if len(unique := dict(fields)) < len(fields):
            raise ValueError("an object has two fields of one name")
        return unique

    try:
        request = json.loads(body, object_pairs_hook=without_repeats)
    except (ValueError, RecursionError) as error:
        raise ValueError(f"The request's body is not valid JSON: {error}") from None
    if not isinstance(request, dict):
        raise ValueError("The request's body must be a JSON object.")
    return request


def refuse_stored_objects(request: Json) -> None:
    """Raise if the request names a file, a conversation or the like that the provider keeps."""
    unread: list[Any] = [request]
    while unread:
        value = unread.pop()
        if isinstance(value, list):
            unread += value
        elif isinstance(value, dict):
            for name, inner in value.items():
                if not isinstance(inner, dict):
                    if inner and name in _ID_FIELDS:
                        raise _refusal(name)
                    unread.append(inner)
                elif name in _OBJECTS_WITH_AN_ID and "id" in inner:
                    raise _refusal(name)
                elif name not in _FREE_FORM:
                    unread.append(inner)


@dataclass(frozen=True, slots=True)
class Tags:
    """One tenant's tags. `untagged_allowed` lets a call name ids that were not given out here."""

    secret: bytes
    untagged_allowed: bool

    def remove_from(self, request: Json) -> bool:
        """Take the tags off the ids that a request names, and say whether it names any."""
        items = request.get("input")
        named = [(request, "previous_response_id")]
        for item in items if isinstance(items, list) else ():
            if isinstance(item, dict):
                named += [(item, "id"), (item, "approval_request_id")]
        named = [(holder, field) for holder, field in named if holder.get(field)]
        for holder, field in named:
            given = str(holder[field])
            plain = given.rpartition(_TAG_MARK)[0]
            if given.isascii() and hmac.compare_digest(self._tagged(plain), given):
                holder[field] = plain
            elif field == "id" and _is_whole(holder) and not self.untagged_allowed:
                del holder[field]
            elif not self.untagged_allowed:
                raise _refusal("the id of an input item" if field == "id" else field)
        return bool(named)

    def add_to(self, reply: bytes) -> bytes:
        """Tag the ids in a whole response, or in some lines of a stream."""
        if reply.lstrip().startswith(b"{"):
            return self._edited(reply)
        return _DATA_LINE.sub(lambda line: b"data: " + self._edited(line[1]), reply)

    def _edited(self, text: bytes) -> bytes:
        # A search for ids in the text would also sign any that a caller put in `metadata`.
        with suppress(*UNCACHEABLE):
            value = json.loads(text)
            response = value.get("response", value)
            self._tag(value, "item_id")
            self._tag(response, "id", "previous_response_id")
            for item in [value.get("item") or {}, *(response.get("output") or ())]:
                self._tag(item, "id")
            return json.dumps(value).encode()
        return text

    def _tag(self, holder: Json, *fields: str) -> None:
        for field in fields:
            if isinstance(holder.get(field), str):
                holder[field] = self._tagged(holder[field])

    def _tagged(self, plain: str) -> str:
        return plain + _TAG_MARK + hmac.digest(self.secret, plain.encode(), "sha256")[:10].hex()


def _is_whole(item: Json) -> bool:
    return item.get("type", "message" if "role" in item else None) in _WHOLE_ITEMS


def _refusal(field: str) -> HTTPException:
    return HTTPException(
        403,
        f"With {field}, this call names something that the provider stores, and that is not known "
        "to be this tenant's. Send its content instead, or use a key that allows provider_state.",
    )
