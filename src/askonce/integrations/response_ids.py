"""Ids for hits on the Responses API that let the asker continue their own conversation.

The provider keeps each conversation under the id of its latest response. It never saw a paraphrase
that we answered, and the stored id leads to the first asker's words. So `chat_call.py` gives such a
hit a *sealed id*: the turn itself, compressed and encrypted. When that id comes back as
`previous_response_id`, the turn is put in front of the new input.

Nothing is stored, so the id works in any process, and after the entry was purged. The key is
derived from the caller's API key. An application can therefore hand the id to a browser, which can
neither read the prompt in it nor write a history of its own.
"""

import json
import zlib
from base64 import urlsafe_b64decode, urlsafe_b64encode
from hashlib import blake2b

from cryptography.exceptions import InvalidTag
from cryptography.hazmat.primitives.ciphers.aead import AESSIV

from askonce.integrations.formats.responses import input_items
from askonce.integrations.shapes import Json, without

PREFIX = "resp_askonce_"
# Without an API key anyone can seal an id, so what it unpacks to needs a bound.
_MOST_UNPACKED_BYTES = 32_000_000


def sealed_id(request: Json, answer: str, api_key: str) -> str:
    """The id of a hit that gave `answer` to `request`. Equal turns get equal ids."""
    items = [*input_items(request), {"role": "assistant", "content": answer}]
    turn = json.dumps([request.get("previous_response_id"), items], separators=(",", ":"))
    sealed = _cipher(api_key).encrypt(zlib.compress(turn.encode()), None)
    return PREFIX + urlsafe_b64encode(sealed).decode().rstrip("=")


def with_sealed_turn(request: Json, api_key: str) -> Json:
    """The request as the provider must get it, if it continues from a sealed id."""
    previous = request.get("previous_response_id")
    if not isinstance(previous, str) or not previous.startswith(PREFIX):
        return request
    try:
        sealed = urlsafe_b64decode(previous.removeprefix(PREFIX) + "==")
        packed = _cipher(api_key).decrypt(sealed, None)
        earlier_id, items = json.loads(
            zlib.decompressobj().decompress(packed, _MOST_UNPACKED_BYTES)
        )
    except (InvalidTag, ValueError, TypeError, zlib.error):
        raise ValueError(
            "previous_response_id is the id of a cached reply, but it was cut short, changed, "
            "or given out under another API key. Send the earlier messages as input instead"
        ) from None
    earlier = {"previous_response_id": earlier_id} if earlier_id else {}
    rest = without(request, "previous_response_id")
    return rest | earlier | {"input": [*items, *input_items(request)]}


def _cipher(api_key: str) -> AESSIV:
    return AESSIV(blake2b(api_key.encode(), digest_size=32, person=b"askonce response").digest())
