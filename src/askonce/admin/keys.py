"""The keys to `askonce serve`: what one stands for, and how it is made, listed and revoked.

`askonce keys` calls this, and `server/keyring.py` checks the keys that requests present. The
*secret* is the text that a caller presents. It begins with the key's id, and only its hash is kept.
"""

import hashlib
import secrets
from collections.abc import Iterable
from dataclasses import dataclass
from enum import StrEnum

from sqlalchemy import Connection, func, insert, select, update

from askonce.admin.connection import Record, Selection, records
from askonce.db import models
from askonce.validation import checked_name

_Row = models.Key


class Permission(StrEnum):
    PROXY = "proxy"
    GET = "get"
    PUT = "put"
    PURGE = "purge"
    REPORT = "report"  # a wrong hit
    STATS = "stats"
    QUESTIONS = "questions"  # reading what customers asked, in the console
    PROVIDER_STATE = "provider_state"  # naming files and conversations that the provider stores


DEFAULT_PERMISSIONS = frozenset(Permission) - {Permission.PROVIDER_STATE}


@dataclass(frozen=True, slots=True)
class Key:
    """What a key is bound to. A `tenant` of None stands for every tenant of the namespace."""

    id: str
    namespace: str
    tenant: str | None
    permissions: frozenset[str]


def hash_of(secret: str) -> bytes:
    """A secret has 256 random bits, so a slow or salted hash would add nothing."""
    return hashlib.sha256(secret.encode(errors="replace")).digest()


def create_key(
    connection: Connection,
    selection: Selection,
    permissions: Iterable[str] = DEFAULT_PERMISSIONS,
    label: str | None = None,
) -> str:
    """Store a new key for a tenant or a whole namespace, and return its secret."""
    key_id = f"ak_{secrets.token_hex(6)}"
    secret = f"{key_id}_{secrets.token_hex(32)}"
    connection.execute(
        insert(_Row).values(
            id=key_id,
            hash=hash_of(secret),
            namespace=selection.namespace,
            only_tenant=selection.tenant,
            permissions=sorted({Permission(each).value for each in permissions}),
            label=None if label is None else checked_name("label", label),
        )
    )
    return secret


def list_keys(connection: Connection, selection: Selection) -> list[Record]:
    """The selection's keys, oldest first, with the revoked ones."""
    query = select(
        *(_Row.id, _Row.namespace, _Row.only_tenant.label("tenant"), _Row.permissions),
        *(_Row.label, _Row.created_at, _Row.revoked_at),
    ).where(_Row.namespace == selection.namespace)
    if selection.tenant is not None:
        query = query.where(_Row.only_tenant == selection.tenant)
    return records(connection, query.order_by(_Row.created_at))


def id_of(id_or_secret: str) -> str:
    return "_".join(id_or_secret.split("_")[:2])


def revoke_key(connection: Connection, id_or_secret: str) -> bool:
    """Revoke a key, in whatever namespace. Returns False if there is no such key."""
    revocation = (
        update(_Row)
        .where(_Row.id == id_of(checked_name("the key's id", id_or_secret)))
        .values(revoked_at=func.coalesce(_Row.revoked_at, func.now()))
    )
    return connection.execute(revocation).rowcount > 0
