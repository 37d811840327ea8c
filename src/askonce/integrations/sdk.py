"""What `wrap` does to a client of the OpenAI or Anthropic SDK, which are built alike.

It copies the client and puts `HttpCache` under the copy as its HTTP transport. The SDK then parses
a hit like any other response, so its types, helpers and retries need nothing from us. This file
adds the two things that the HTTP request does not show: whom a short-lived token stands for, and
whether the application's own class accepts a reply to `parse`.
"""

import inspect
from collections.abc import Callable
from contextvars import ContextVar
from functools import partial
from typing import Any, NamedTuple

from askonce.integrations.credentials import aws_key_id, google_account, token_holder
from askonce.integrations.exchange import HttpRequest, HttpResponse, Send
from askonce.integrations.httpx_view import view_of
from askonce.integrations.shapes import Json
from askonce.integrations.transport import HttpCache
from askonce.runtime.steps import Resolve, Steps, run, run_async

_TOKEN_PROVIDERS = ("_azure_ad_token_provider", "_api_key_provider", "workload_identity")


class _SdkCall(NamedTuple):
    """The arguments of the SDK's `request` method, which every call goes through."""

    reply_class: Any
    options: Any


_sdk_call: ContextVar[_SdkCall] = ContextVar("askonce.sdk_call")


class _CacheFailure(BaseException):
    """Carries an error of ours, such as a missing scope, up through the SDK.

    The SDK would take an ordinary exception from its transport for a connection error, and retry.
    """


def cached_copy(client: Any, cache: HttpCache, **options: Any) -> Any:
    """A copy of the client that caches, as will its own copies."""
    copy = type(client).copy(client, **options)
    copy._client = view_of(copy._client, partial(_handle, copy, cache))
    request = copy.request
    drive = run_async if inspect.iscoroutinefunction(request) else run
    copy.request = lambda *args, **kwargs: drive(_request(request, *args, **kwargs))
    copy.copy = copy.with_options = partial(cached_copy, copy, cache)
    return copy


def _request(request: Callable[..., Any], cast_to: Any, options: Any, **rest: Any) -> Steps[Any]:
    token = _sdk_call.set(_SdkCall(cast_to, options))
    try:
        return (yield Resolve(request(cast_to, options, **rest)))
    except _CacheFailure as failure:
        error: Exception = failure.args[0]
    finally:
        _sdk_call.reset(token)
    raise error


def _handle(client: Any, cache: HttpCache, request: HttpRequest, send: Send) -> Steps[HttpResponse]:
    if (call := _sdk_call.get(None)) is None:  # The HTTP client is being used without the SDK.
        return (yield from send(request))
    was_sent = False

    def noting_send(request: HttpRequest) -> Steps[HttpResponse]:
        nonlocal was_sent
        was_sent = True
        return send(request)

    try:
        request = request._replace(identity=_identity(client, call, request))
        return (yield from cache.handle(request, noting_send, partial(_vet, call)))
    except Exception as error:
        if was_sent:  # The network's errors are the SDK's to translate and retry.
            raise
        raise _CacheFailure(error) from None


def _identity(client: Any, call: _SdkCall, request: HttpRequest) -> str | None:
    """Who is calling, if the client itself signed the request or fetched a token for it."""
    given = [*(call.options.headers or ()), *client._custom_headers]
    sent = [value for name, value in request.headers if name.lower() == "authorization"]
    if len(sent) != 1 or any(name.lower() == "authorization" for name in given):
        return None
    if key_id := aws_key_id(sent[0]):
        return f"{key_id}:{getattr(client, 'aws_secret_key', None)}"
    token = sent[0].removeprefix("Bearer ")
    credentials = getattr(client, "credentials", None)
    if getattr(credentials, "token", None) == token:
        return google_account(credentials)
    if any(getattr(client, name, None) for name in _TOKEN_PROVIDERS):
        return token_holder(token)
    return None


def _vet(call: _SdkCall, reply: Json) -> None:
    """Parse a reply as the SDK is about to. The class may have rules that its schema lacks."""
    if callable(parse := call.options.post_parser):
        try:
            parse(call.reply_class.construct(**reply))
        except Exception as error:  # The SDK raises it again when it parses the reply itself.
            raise ValueError("the application's class refuses the reply") from error
