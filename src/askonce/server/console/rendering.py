"""Fills in the console's templates, and sends them with the headers that keep a page safe.

The templates build on those of `askonce.html`, so the overview is the report itself.
"""

import base64
import hashlib
import re
from collections.abc import Collection
from datetime import UTC, datetime
from urllib.parse import urlencode

from fastapi import Request
from fastapi.responses import HTMLResponse
from jinja2 import ChoiceLoader, PackageLoader
from markupsafe import Markup, escape

from askonce.html.rendering import ENVIRONMENT
from askonce.server.access import CALLER

FORM_TOKEN = "askonce.form_token"  # where a request's ASGI scope holds its login's form token

_TEMPLATES = ENVIRONMENT.overlay(
    loader=ChoiceLoader([PackageLoader("askonce.server.console"), PackageLoader("askonce.html")]),
    auto_reload=False,
)
_STYLE = "".join(_TEMPLATES.get_template(name).render() for name in ("page.css", "console.css"))
_STYLE_HASH = base64.b64encode(hashlib.sha256(_STYLE.encode()).digest()).decode()
_HEADERS = {
    "content-security-policy": f"default-src 'none'; style-src 'sha256-{_STYLE_HASH}'; "
    "img-src data:; form-action 'self'; base-uri 'none'; frame-ancestors 'none'",
    "cache-control": "no-store",  # the pages quote customers
    "referrer-policy": "same-origin",
    "x-content-type-options": "nosniff",
}
_MOST_MARKED = 30


def page(request: Request, template: str, status: int = 200, /, **values: object) -> HTMLResponse:
    """A template extends "frame.html", and may use `visitor`, which is the request's `Caller`."""
    html = _TEMPLATES.get_template(template).render(
        values,
        visitor=request.scope.get(CALLER),
        form_token=request.scope.get(FORM_TOKEN),
        path=request.scope["path"],
        style=Markup(_STYLE),
        link=link,
        contrasted=contrasted,
        excerpt=excerpt,
        moment=moment,
    )
    return HTMLResponse(html, status, _HEADERS)


def link(path: str, /, **parameters: object) -> str:
    """The address of a page under /console. Parameters that are None are left out."""
    query = urlencode({name: value for name, value in parameters.items() if value is not None})
    return f"/console{path}?{query}".rstrip("?")


def contrasted(text: str, other: str) -> Markup:
    """The text with the words that `other` lacks highlighted, unless there are too many to help."""
    ours, theirs = (set(re.findall(r"\w+", each.lower())) for each in (text, other))
    if not 0 < len(ours - theirs) <= _MOST_MARKED:
        return escape(text)
    word = rf"\b(?:{_any_of(ours - theirs)})\b"
    return _marked(text, f"{word}(?: {word})*")


def excerpt(text: str, words: Collection[str] = (), length: int = 240) -> Markup:
    """The part of a long text around the first of these words, with them highlighted."""
    found = re.search(_any_of(words), text, re.IGNORECASE)
    start = max(found.start() - length // 4, 0) if found and found.end() > length else 0
    before, after = "…" if start else "", "…" if len(text) > start + length else ""
    part = before + " ".join(text[start : start + length].split()) + after
    return _marked(part, _any_of(words)) if words else escape(part)


def moment(time: datetime) -> str:
    return f"{time.astimezone(UTC):%d %b %Y, %H:%M} UTC"


def _any_of(words: Collection[str]) -> str:
    return "|".join(map(re.escape, sorted(words, key=len, reverse=True)))


def _marked(text: str, pattern: str) -> Markup:
    parts = re.split(f"({pattern})", text, flags=re.IGNORECASE)  # every second one is a match
    return Markup().join(
        Markup("<mark>{}</mark>").format(part) if at % 2 else part for at, part in enumerate(parts)
    )
