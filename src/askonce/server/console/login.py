"""Logging in to the console, and refusing the requests that other sites make a browser send.

A *login* is a cookie that holds a key, sealed. The key is verified on every request, so revoking it
ends the login. The cookie also holds a random *form token*, which each of our forms sends back.
"""

import hmac
import secrets
from urllib.parse import urlsplit

from cryptography.fernet import InvalidToken
from fastapi import APIRouter, Request, Response
from fastapi.responses import RedirectResponse
from starlette.exceptions import HTTPException
from starlette.types import Scope

from askonce.server.access import identify, presented_secret
from askonce.server.console.rendering import FORM_TOKEN, page
from askonce.server.service import Service

PATH = "/console/login"

_COOKIE = "askonce_login"
_PURPOSE = "console login"
_LASTS_S = 12 * 3600

router = APIRouter()


async def secret_of(service: Service, scope: Scope) -> str:
    """The key in a request's login, or else in its headers. The form token goes into `scope`."""
    request = Request(scope)
    if not (cookie := request.cookies.get(_COOKIE)):
        return presented_secret(scope["headers"])
    await service.keys.note_use()  # With the database asleep, an outdated seal would be used.
    seal = await service.seals.seal(_PURPOSE)
    try:
        secret, scope[FORM_TOKEN] = seal.decrypt(cookie.encode(), ttl=_LASTS_S).decode().split()
    except InvalidToken:
        raise HTTPException(401, "The login has expired.") from None
    return secret


async def refuse_forgeries(request: Request) -> None:
    """A request that may change something must come from one of our own pages."""
    if request.method == "GET":
        return
    if _is_from_another_site(request):
        raise HTTPException(403, "This request came from another site, so nothing was done.")
    if expected := request.scope.get(FORM_TOKEN):  # no other site can send a key in a header
        given = str((await request.form()).get("form_token"))
        if not hmac.compare_digest(given.encode(errors="replace"), expected.encode()):
            raise HTTPException(403, "This form is out of date. Go back, reload it and try again.")


def _is_from_another_site(request: Request) -> bool:
    """Browsers send Sec-Fetch-Site over HTTPS and to loopback, and Origin with every POST."""
    if site := request.headers.get("sec-fetch-site"):
        return site != "same-origin"
    origin = request.headers.get("origin")
    return origin is not None and urlsplit(origin).netloc != request.headers.get("host")


def form(request: Request, then: str | None = None, problem: str | None = None) -> Response:
    """The login form. It stands in for any page that is asked for without a key."""
    if then is None and request.method == "GET":
        then = f"{request.url.path}?{request.url.query}".rstrip("?")
    response = page(request, "login.html", 401, then=_own_page(then), problem=problem)
    response.headers["www-authenticate"] = "Bearer"
    return response


@router.get(PATH)
async def login_form(request: Request) -> Response:
    return form(request, "/console")


@router.post(PATH)
async def log_in(request: Request) -> Response:
    # Anybody may send this form, so it is read under tight limits.
    fields = await request.form(max_files=0, max_fields=2, max_part_size=8192)
    secret, then = str(fields.get("key", "")).strip(), str(fields.get("then"))
    service: Service = request.app.state.service
    try:
        await identify(service, secret)
    except HTTPException:
        return form(request, then, "This key is wrong, or has been revoked.")
    seal = await service.seals.seal(_PURPOSE)
    response = RedirectResponse(_own_page(then), 303)
    response.set_cookie(
        _COOKIE,
        seal.encrypt(f"{secret} {secrets.token_hex(16)}".encode()).decode(),
        max_age=_LASTS_S,
        httponly=True,
        samesite="lax",  # so that a link in a ticket leads straight to its page
        # Behind a proxy that ends TLS, only the browser knows that the page came over HTTPS.
        secure=request.headers.get("origin", request.url.scheme).startswith("https"),
    )
    return response


@router.post("/console/logout")
async def log_out() -> Response:
    response = RedirectResponse(PATH, 303)
    response.delete_cookie(_COOKIE)
    return response


def _own_page(address: str | None) -> str:
    """Where to go after logging in, which a link must not be able to point at another site."""
    return address if address and address.startswith(("/console", "/docs")) else "/console"
