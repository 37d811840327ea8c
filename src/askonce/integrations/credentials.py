"""Who is calling: which parts of an HTTP request are credentials, and whom a token stands for.

Every header and query parameter is one of three kinds. An *incidental* one, such as a trace id,
differs between equal requests and is ignored. A *credential* says who is calling. Anything else is
a *setting*. Credentials and settings both have to match, so a credential with an unusual name is
safe. The difference is that `share_across_users=True` leaves credentials out.

Credentials only ever reach the database inside the hash of a context.
"""

import json
import os
import re
from base64 import urlsafe_b64decode
from collections.abc import Iterable
from contextlib import suppress
from functools import lru_cache
from threading import Lock
from typing import NamedTuple

from cachetools import LRUCache, cached

from askonce.integrations.shapes import UNCACHEABLE, without

_INCIDENTAL = re.compile(
    r"""accept | accept-encoding | connection | content-length | content-type | keep-alive
      | transfer-encoding | user-agent | idempotency-key | x-stainless-.*
      | x-amz-date | x-amz-content-sha256 | amz-sdk-.*
      | traceparent | tracestate | baggage | b3 | x-b3-.* | x-datadog-.* | newrelic | sentry-trace
      | x-cloud-trace-context | (?:.*-)?(?:request|trace|correlation)-id""",
    re.VERBOSE,
)
_CREDENTIAL = re.compile(
    r"""(?:^|[-_])
        (?:(?:api)?key | token | secret | password | auth | authorization | jwt | cookie
          | sig | signature | credentials? | session | user(?:name)?
          | (?:key|session|user|user-profile)[-_]?id | user[-_](?:name|email))$""",
    re.VERBOSE,
)
# Content delivery networks and load balancers give these to each HTTP client. They name no user.
# Only whole names count: AWSELBAuthSessionCookie, for one, is a user's login.
_ROUTING_COOKIE = re.compile(
    r"""(?:__cf_bm | _cfuvid | __cflb | AWSALB(?:TG)?(?:CORS)? | AWSALBAPP-\d+ | AWSELB(?:CORS)?
          | ARRAffinity(?:SameSite)? | GCLB)=""",
    re.VERBOSE,
)
_AWS_SIGNATURE = re.compile(r"AWS4-\S+ Credential=([^/]+)/")
# The claims that differ between two JSON Web Tokens which were issued to one caller.
_PER_TOKEN_CLAIMS = ("exp", "iat", "nbf", "jti", "uti", "aio", "rh", "xms_ftd", "xms_rd")


class Fields(NamedTuple):
    """Headers or query parameters by kind, as the values of each name."""

    settings: dict[str, list[str]]
    credentials: dict[str, list[str]]
    cache_control: str = ""


@lru_cache(maxsize=1024)
def is_credential(name: str) -> bool:
    return bool(_CREDENTIAL.search(name.lower()))


@lru_cache(maxsize=1024)
def _is_incidental(header: str) -> bool:
    return bool(_INCIDENTAL.fullmatch(header.lower()))


def classify_query(parameters: Iterable[tuple[str, str]]) -> Fields:
    fields = Fields({}, {})
    for name, value in parameters:
        kind = fields.credentials if is_credential(name) else fields.settings
        kind.setdefault(name, []).append(value)
    return fields


def classify_headers(headers: Iterable[tuple[str, str]]) -> Fields:
    fields = classify_query(
        (name.lower(), value) for name, value in headers if not _is_incidental(name)
    )
    cookies = map(str.strip, ";".join(fields.credentials.pop("cookie", ())).split(";"))
    if kept := sorted(each for each in cookies if each and not _ROUTING_COOKIE.match(each)):
        fields.credentials["cookie"] = kept
    directives = fields.settings.pop("cache-control", ())
    return fields._replace(cache_control=",".join(directives).lower())


def aws_key_id(authorization: str) -> str | None:
    """The access key that signed a request, if it has an AWS signature. Signatures never repeat."""
    return found[1] if (found := _AWS_SIGNATURE.match(authorization)) else None


def token_holder(token: str) -> str:
    """Whom a JSON Web Token was issued to, and with what rights. Other tokens stand for themselves.

    Nothing here checks the token's signature. So call this only on a token that came from the
    application's own token provider, and never on one that a user could have written.
    """
    with suppress(*UNCACHEABLE):
        _, payload, _ = token.split(".")
        claims = json.loads(urlsafe_b64decode(payload + "=="))
        if claims.get("sub") or claims.get("oid"):
            return json.dumps(without(claims, *_PER_TOKEN_CLAIMS), sort_keys=True)
    return token


def google_account(credentials: object) -> str:
    """Whom an object of Google's auth library stands for. Its tokens change every hour.

    If the object does not say, it gets a random name, so that only its own calls share answers.
    """
    email = getattr(credentials, "service_account_email", None)
    if isinstance(email, str) and "@" in email:
        return f"{email} acting for {getattr(credentials, '_subject', None)}"
    if isinstance(refresh_token := getattr(credentials, "refresh_token", None), str):
        return refresh_token
    return _with_random_name(credentials)[1]


@cached(LRUCache(1024), key=id, lock=Lock())
def _with_random_name(credentials: object) -> tuple[object, str]:
    """The cache keeps the object too, so that no other can take its `id` meanwhile."""
    return credentials, os.urandom(16).hex()
