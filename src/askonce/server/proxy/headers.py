"""A request's headers, as `route.py` reads them: `caching()` options, and what goes upstream."""

import json
import re
from contextlib import AbstractContextManager
from typing import Any
from urllib.parse import parse_qsl, unquote_to_bytes, urlencode

from askonce.integrations.options import Caching, caching
from askonce.server.access import Caller

RawHeaders = list[tuple[bytes, bytes]]

# No other header reaches the provider. So no other can change its answer, and none stops a hit.
_FORWARDED = {
    *(b"anthropic-version", b"anthropic-beta", b"openai-beta", b"cache-control"),
    *(b"traceparent", b"tracestate", b"x-request-id", b"x-client-request-id"),
}
_FORWARDED_PARAMETERS = ("beta", "api-version")

_FLAGS = ("personal", "skip", "refresh", "share-across-users")
_OPTIONS = ("tenant", "language", "prompt-version", "question", "sources", "ttl", *_FLAGS)
_MEANT_FOR_US = (b"askonce", b"x-askonce")
_OPTION = re.compile(rf"askonce-({'|'.join(_OPTIONS)})(-encoded)?".encode())
_TRUTH = {"true": True, "1": True, "false": False, "0": False}


def forwarded_headers(headers: RawHeaders) -> list[tuple[str, str]]:
    return [(name.decode(), _text(name, value)) for name, value in headers if name in _FORWARDED]


def forwarded_query(query: bytes) -> str:
    """The part of a query string that goes upstream, with its question mark."""
    if not query:
        return ""
    kept = [each for each in parse_qsl(query.decode("latin-1")) if each[0] in _FORWARDED_PARAMETERS]
    return f"?{urlencode(kept)}" if kept else ""


def caching_for(caller: Caller, headers: RawHeaders) -> AbstractContextManager[Caching]:
    """The `caching()` block that a request's Askonce headers ask for."""
    given = _options(headers)
    scope = caller.scope(
        given.pop("tenant", None), given.pop("language", None), given.pop("prompt-version", None)
    )
    options: dict[str, Any] = {}
    for name, value in given.items():
        try:
            options |= _keyword(name, value)
        except (ValueError, RecursionError) as error:
            raise ValueError(f"The header askonce-{name} is wrong: {error}") from None
    return caching(scope=scope, **options)


def _options(headers: RawHeaders) -> dict[str, str]:
    options: dict[str, str] = {}
    for header, value in headers:
        if not header.startswith(_MEANT_FOR_US):
            continue
        # To ignore a misspelt Askonce-Personal would be to share a personal answer.
        if not (known := _OPTION.fullmatch(header)):
            raise ValueError(
                f"There is no header {header.decode('latin-1')}. "
                f"The headers are: {', '.join(f'askonce-{name}' for name in _OPTIONS)}"
            )
        if (name := known[1].decode()) in options:
            raise ValueError(f"The header askonce-{name} must be sent only once.")
        # Only a header's name can ask for decoding, or the tenant "%61cme" would pass for "acme".
        options[name] = _text(header, unquote_to_bytes(value) if known[2] else value)
    return options


def _keyword(name: str, value: str) -> dict[str, object]:
    if name == "question":
        return {"question": value}
    if name == "ttl":
        return {"ttl_s": float(value)}
    if name == "sources":
        if value.startswith(("[", "{")):
            return {"sources": json.loads(value)}
        return {"sources": [each.strip() for each in value.split(",") if each.strip()]}
    if value.lower() not in _TRUTH:
        raise ValueError("it must be true or false")
    return {name.replace("-", "_"): _TRUTH[value.lower()]}


def _text(name: bytes, value: bytes) -> str:
    try:
        return value.decode()
    except UnicodeDecodeError:
        raise ValueError(
            f"The header {name.decode()} is not UTF-8. An askonce header can be percent-encoded "
            "instead, with -encoded added to its name."
        ) from None
