"""Describing the LangChain model that is asking the cache. `langchain.py` is the caller.

LangChain gives a cache only `llm_string`, its own description of the model and the arguments. That
is not enough to keep answers apart. It hides the API key, gives only the name of a class that the
reply must fit, and still describes the old model after `model_copy`. LangChain offers no other way
to the model, so we find it on the call stack and describe it ourselves.
"""

import inspect
import json
import re
from collections.abc import Callable, Iterator, Mapping
from functools import lru_cache
from typing import Any, NamedTuple

from langchain_core.language_models import BaseLanguageModel
from pydantic import BaseModel, SecretStr, TypeAdapter

from askonce.integrations.credentials import (
    classify_headers,
    classify_query,
    google_account,
    is_credential,
    token_holder,
)
from askonce.integrations.options import current_options
from askonce.integrations.shapes import ChatRequest, Json, require, require_standalone, without

_ROLES = {"human": "user", "ai": "assistant"}
_URL_LOGIN = re.compile(r"^(https?://)[^/]*@")
_NOT_SENT = ("id", "response_metadata", "usage_metadata")


class ModelCall(NamedTuple):
    """A call as LangChain made it. `model` is None if the cache was called by other code.

    `fields` are those of the model that have a value.
    """

    prompt: str
    llm_string: str
    model: Any
    fields: Json
    arguments: Json

    def token_provider(self) -> Callable[[], object] | None:
        """The function that the model asks for its API key or token, if it has one."""
        providers = [
            value
            for name, value in self.fields.items()
            if callable(value) and is_credential(name.removesuffix("_provider"))
        ]
        return min(providers, key=inspect.iscoroutinefunction, default=None)

    def setting(self, name: str) -> Any:
        """The value that a request parameter has in this call, wherever it was given."""
        places = [
            self.arguments,
            self.arguments.get("extra_body"),
            self.fields.get("model_kwargs"),
            self.fields.get("extra_body"),
        ]
        return next((place[name] for place in places if place and name in place), None)

    def described(self, token: object) -> ChatRequest:
        """The call in the terms that all integrations share. `token` is from `token_provider`."""
        if self.model is None:
            hides_a_key = '"type": "secret"' in self.llm_string
            require(not hides_a_key or current_options().share_across_users, "the key is hidden")
            return ChatRequest(self._messages(), {"model": _literal(self.llm_string)})
        require_standalone(self.setting)
        fields, arguments = self.fields, self.arguments
        sdk_client = getattr(fields.get("client"), "_client", None)
        clients = [value for value in fields.values() if hasattr(value, "event_hooks")]
        headers = classify_headers(
            [
                *_pairs(fields.get("default_headers"), self.setting("extra_headers")),
                *(header for client in clients for header in _headers_of(client)),
            ]
        )
        query = classify_query(
            _pairs(
                fields.get("default_query"),
                self.setting("extra_query"),
                *(client.params for client in clients),
            )
        )
        model = without(self._model_settings(), "default_headers", "default_query")
        arguments = without(arguments, "extra_headers", "extra_query")
        model["sdk_url"] = str(getattr(sdk_client, "base_url", ""))
        urls = {k: v for k, v in model.items() if isinstance(v, str) and _URL_LOGIN.match(v)}
        model |= {name: _URL_LOGIN.sub(r"\1", url) for name, url in urls.items()}
        settings = {
            "model": _plain(without(model, *_secrets(model)), _described_object),
            "kwargs": _plain(without(arguments, *_secrets(arguments)), _literal),
            "headers": headers.settings,
            "query": query.settings,
        }
        credentials = [
            _plain(_secrets(fields), _described_object),
            _plain(_secrets(arguments), _literal),
            urls,
            headers.credentials,
            query.credentials,
            token_holder(token) if isinstance(token, str) else getattr(sdk_client, "api_key", None),
            fields.get("credentials") and google_account(fields["credentials"]),
        ]
        return ChatRequest(self._messages(), settings, credentials, headers.cache_control)

    def _model_settings(self) -> Json:
        model = self.model
        if model.is_lc_serializable():
            kept = without(self.fields, *_unsaved_fields(model.__class__))
            return {"class": model.lc_id(), **kept, **model.lc_attributes}
        # Such a class may report as little as its type. Its other whole numbers and lists are left
        # out, because they may be counters or logs, which change with every call.
        plain = {k: v for k, v in self.fields.items() if isinstance(v, str | float | bool)}
        return {
            "class": type(model).__qualname__,
            **plain,
            **model._get_ls_params(),
            **_plain(dict(model._identifying_params), _literal),
        }

    def _messages(self) -> list[Json]:
        if not self.prompt.startswith('[{"lc":'):  # A text model's prompt is a plain string.
            return [{"role": "user", "content": self.prompt}]
        messages = []
        for fields in (message["kwargs"] for message in json.loads(self.prompt)):
            role = _ROLES.get(fields["type"], fields["type"])
            messages.append({"role": role} | without(fields, *_NOT_SENT))
            # The provider is then sent this id in place of the history that we can see.
            if getattr(self.model, "use_previous_response_id", False):
                messages[-1]["continues"] = fields.get("response_metadata", {}).get("id")
        return messages


def calling_model(prompt: str, llm_string: str) -> ModelCall:
    """Find the model whose method computed `llm_string` and is now calling the cache."""
    frame, is_this_call = inspect.currentframe(), False
    while frame := frame and frame.f_back:
        if frame.f_globals.get("__name__", "").startswith("langchain_core.language_models"):
            names = frame.f_locals
            is_this_call = is_this_call or names.get("llm_string") == llm_string
            if is_this_call and isinstance(names.get("self"), BaseLanguageModel):
                arguments = {**names["kwargs"], "stop": names["stop"]}
                fields = {name: value for name, value in names["self"] if value is not None}
                return ModelCall(prompt, llm_string, names["self"], fields, arguments)
    return ModelCall(prompt, llm_string, None, {}, {})


@lru_cache(maxsize=256)
def _unsaved_fields(model_class: type[BaseModel]) -> list[str]:
    """The fields that LangChain does not count as settings, such as callbacks and clients."""
    return [name for name, field in model_class.model_fields.items() if field.exclude]


@lru_cache(maxsize=256)
def schema_of(reply_class: type) -> Json:
    try:
        return TypeAdapter(reply_class).json_schema()
    except Exception as error:  # Pydantic's errors for this have changed base class over time.
        raise ValueError(f"{reply_class.__name__} has no JSON schema") from error


def _secrets(values: Json) -> Json:
    return {
        name: value
        for name, value in values.items()
        if is_credential(name) or isinstance(value, SecretStr)
    }


def _headers_of(client: Any) -> Iterator[tuple[str, str]]:
    """The headers that an httpx client which was given to the model adds to each request."""
    yield from client.headers.multi_items()
    yield from (("cookie", f"{cookie.name}={cookie.value}") for cookie in client.cookies.jar)
    if basic_auth := getattr(client.auth, "_auth_header", None):
        yield "authorization", basic_auth
    hooks = [
        hook
        for hook in client.event_hooks["request"]
        if not getattr(hook, "__module__", "").startswith(("openai.", "anthropic."))
    ]
    may_add_credentials = hooks or (client.auth and not basic_auth)
    require(
        not may_add_credentials or current_options().share_across_users,
        "code that runs after the cache may say who is calling",
    )


def _pairs(*mappings: Mapping[str, object] | None) -> list[tuple[str, str]]:
    return [(name, str(value)) for each in mappings if each for name, value in each.items()]


def _plain(value: Any, describe: Callable[[object], object]) -> Any:
    """The value as JSON, with `describe` standing in for each object that is not."""
    if isinstance(value, str | int | float | None):
        return value
    if isinstance(value, SecretStr):
        return value.get_secret_value()
    if isinstance(value, Mapping):
        return {str(key): _plain(item, describe) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [_plain(item, describe) for item in value]
    return schema_of(value) if isinstance(value, type) else describe(value)


def _described_object(value: object) -> object:
    """Describe an object that a model holds. For one such as a client, only its class is known."""
    name = f"{type(value).__module__}.{type(value).__qualname__}"
    if isinstance(value, BaseModel):
        return [name, _plain(dict(value), _described_object)]
    return name if " at 0x" in (text := repr(value)) else text


def _literal(value: object) -> str:
    require(" at 0x" not in (text := repr(value)), "an argument is known only by its address")
    return text
