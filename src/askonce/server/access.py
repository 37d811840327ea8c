"""Who is calling, and what they may do. Every route that reads or changes anything starts here.

`app.py` verifies the key before a route runs. A FastAPI route then asks for its `Caller` with the
permission that it needs, as in `caller: Annotated[Caller, allowed(Permission.GET)]`, or with
one of the shorthands at the end of this file.
"""

from collections.abc import AsyncIterator, Iterable
from dataclasses import dataclass
from typing import Annotated, Any

from fastapi import Depends, Request
from starlette.exceptions import HTTPException

from askonce.admin.connection import Selection
from askonce.admin.keys import Key, Permission
from askonce.scope import Scope
from askonce.semantic.cache import AsyncSemanticCache
from askonce.server.service import Service
from askonce.validation import checked_name

CALLER = "askonce.caller"  # where a request's ASGI scope holds its Caller


@dataclass(frozen=True, slots=True)
class Caller:
    """A verified key, and the cache of its namespace."""

    key: Key
    cache: AsyncSemanticCache
    service: Service

    def may(self, permission: Permission) -> bool:
        return permission in self.key.permissions

    def require(self, permission: Permission) -> None:
        if not self.may(permission):
            raise HTTPException(
                403,
                f"This key lacks the permission '{permission}'. "
                "Make one that has it with: askonce keys create --allow",
            )

    def selection(self, named: str | None) -> Selection:
        """The tenant that a request names, else all that the key covers. Never more than that."""
        if named is not None:
            checked_name("tenant", named)
        if self.key.tenant is not None and named not in (None, self.key.tenant):
            raise HTTPException(403, "This key is for another tenant.")
        return Selection(self.key.namespace, self.key.tenant or named)

    def tenant(self, named: str | None) -> str:
        """The one tenant that a request is for. A key for all tenants has to name it."""
        if (tenant := self.selection(named).tenant) is None:
            raise HTTPException(400, "This key is for all tenants, so the request must name one.")
        return tenant

    def scope(self, tenant: str | None, language: str | None, prompt_version: str | None) -> Scope:
        """The scope of a request that names these parts. The key and the settings give the rest."""
        settings = self.service.settings
        return (
            self.tenant(tenant),
            settings.language if language is None else language,
            settings.prompt_version if prompt_version is None else prompt_version,
        )

    def require_all_tenants(self) -> None:
        if self.key.tenant is not None:
            raise HTTPException(403, "This takes a key for all tenants.")


async def identify(service: Service, secret: str) -> Caller:
    key = await service.keys.verify(secret)
    return Caller(key, await service.cache(key.namespace), service)


def presented_secret(raw_headers: Iterable[tuple[bytes, bytes]]) -> str:
    """The key in a request's headers, where OpenAI's or Anthropic's SDKs would put it."""
    headers = dict(raw_headers)
    scheme, _, token = headers.get(b"authorization", b"").partition(b" ")
    secret = headers.get(b"x-api-key") or (token if scheme.lower() == b"bearer" else b"")
    if not secret:
        raise HTTPException(401, "Send an askonce key, in the header 'Authorization: Bearer KEY'.")
    return secret.strip().decode("latin-1")


def allowed(permission: Permission) -> Any:
    """A FastAPI dependency that gives the request's `Caller`, if its key has the permission."""

    async def caller(request: Request) -> Caller:
        found: Caller = request.scope[CALLER]
        found.require(permission)
        return found

    async def caller_until_an_outage(request: Request) -> AsyncIterator[Caller]:
        found = await caller(request)
        async with found.service.keys.until_an_outage():
            yield found

    if permission in (Permission.GET, Permission.PUT, Permission.STATS):
        return Depends(caller)  # Lookups and metrics go on working without the database.
    return Depends(caller_until_an_outage, scope="function")


Purger = Annotated[Caller, allowed(Permission.PURGE)]
Reporter = Annotated[Caller, allowed(Permission.REPORT)]
QuestionReader = Annotated[Caller, allowed(Permission.QUESTIONS)]
StatsReader = Annotated[Caller, allowed(Permission.STATS)]
