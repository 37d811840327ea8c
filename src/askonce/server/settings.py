"""The server's settings, from a TOML file, the environment and the command line.

A later one of those three overrides an earlier one. A setting such as `ttl_s` has that name in the
file, and is $ASKONCE_TTL_S in the environment.
"""

import math
import os
import re
import tomllib
from pathlib import Path
from typing import Annotated, Any, Self
from urllib.parse import urlsplit

from pydantic import (
    AfterValidator,
    BaseModel,
    BeforeValidator,
    ConfigDict,
    Field,
    SecretStr,
    ValidationError,
    model_validator,
)

from askonce.validation import checked_name

# Kubernetes sets ASKONCE_PORT to a URL beside any service named askonce, so that name is avoided.
_VARIABLES = {
    "host": "ASKONCE_LISTEN_HOST",
    "port": "ASKONCE_LISTEN_PORT",
    "openai_api_key": "OPENAI_API_KEY",
    "anthropic_api_key": "ANTHROPIC_API_KEY",
}


def _checked_base_url(url: str) -> str:
    parts = urlsplit(url)
    if "@" in url or parts.query or parts.fragment:
        raise ValueError("must have no user name, password, query or fragment")
    if parts.scheme not in ("http", "https") or not parts.hostname or parts.port == 0:
        raise ValueError("must be a URL that starts with https:// or http://")
    return url.rstrip("/")


def _openai_url(url: str) -> str:
    url = _checked_base_url(url)
    return url if urlsplit(url).path else f"{url}/v1"


def _anthropic_url(url: str) -> str:
    return _checked_base_url(url).removesuffix("/v1")


def _checked_key(key: SecretStr) -> SecretStr:
    if not re.fullmatch(r"[!-~]*", key.get_secret_value()):
        raise ValueError("must be ASCII, with no spaces")
    return key


def _as_list(value: object) -> object:
    return value.replace(",", " ").split() if isinstance(value, str) else value


_ProviderKey = Annotated[SecretStr, AfterValidator(_checked_key)]
_Name = Annotated[str, AfterValidator(lambda name: checked_name("it", name))]


class _CacheOptions(BaseModel):
    """`SemanticCache` describes these, checks them and has their defaults."""

    threshold: float | None = None
    ttl_s: float | None = None
    check: bool | None = None
    sample_rate: float | None = None
    wrong_hit_budget: float | None = None
    comparisons_per_minute: float | None = None
    timeout_s: float | None = None
    max_connections: int | None = None
    max_size_mb: float | None = None
    hint_memory_mb: float | None = None
    durable_writes: bool | None = None


class ServerSettings(_CacheOptions):
    model_config = ConfigDict(frozen=True, extra="forbid", arbitrary_types_allowed=True)

    host: _Name = "127.0.0.1"
    port: int = Field(8000, ge=0, le=65_535)
    workers: int = Field(1, ge=1, le=256)
    database_url: str | None = Field(None, repr=False)
    max_body_mb: float = Field(16, gt=0, le=1024)
    key_grace_s: float = Field(3600, ge=0)  # how long keys go on working without the database
    idle_after_s: float = Field(math.inf, gt=0)  # how long it polls for revocations after a request
    stop_timeout_s: int = Field(120, ge=1)  # how long a stop waits for calls that are under way

    openai_url: Annotated[str, AfterValidator(_openai_url)] | None = None
    openai_api_key: _ProviderKey = SecretStr("")
    anthropic_url: Annotated[str, AfterValidator(_anthropic_url)] | None = None
    anthropic_api_key: _ProviderKey = SecretStr("")
    upstream_timeout_s: float = Field(600, gt=0)  # how long the provider may be silent

    # The scope of a request that names none.
    language: _Name = "en"
    prompt_version: _Name = "default"
    # The models for these and `language` are loaded at start-up, and shared by the workers.
    other_languages: Annotated[tuple[_Name, ...], BeforeValidator(_as_list)] = ()

    embedder: object = None  # a name, or module:attribute

    # The comparator is either a chat model at `openai_url`, or "equal", or module:attribute.
    judge_model: _Name | None = None
    comparator: object = None

    @model_validator(mode="after")
    def _check_the_comparator(self) -> Self:
        if self.judge_model and self.comparator:
            raise ValueError("set either judge_model or comparator, not both")
        if self.judge_model and not self.openai_url:
            raise ValueError("judge_model needs openai_url, which is where that model is asked")
        if self.wrong_hit_budget is not None and not (self.judge_model or self.comparator):
            raise ValueError("wrong_hit_budget needs judge_model or comparator, to compare answers")
        return self

    def cache_options(self) -> dict[str, Any]:
        """The keywords for `SemanticCache` that are set, and are plain values."""
        return self.model_dump(include=set(_CacheOptions.model_fields), exclude_none=True)


def read_settings(file: Path | None = None, **given: object) -> ServerSettings:
    """Raises ValueError for a wrong setting. It never quotes the value, which may be a key."""
    values: dict[str, object] = {}
    if file is not None:
        try:
            values = tomllib.loads(file.read_text(encoding="utf-8-sig"))
        except ValueError as error:
            raise ValueError(f"{file} is not a TOML file: {error}") from None
    for name in ServerSettings.model_fields:
        if value := os.environ.get(_VARIABLES.get(name, f"ASKONCE_{name.upper()}"), "").strip():
            values[name] = value
    values |= {name: value for name, value in given.items() if value is not None}
    try:
        return ServerSettings.model_validate(values)
    except ValidationError as error:
        raise ValueError("\n".join(map(_described, error.errors()))) from None


def _described(error: Any) -> str:
    if error["type"] == "extra_forbidden":
        return f"There is no setting named {error['loc'][0]!r}. See docs/server.md."
    where = f"The setting {error['loc'][0]} is" if error["loc"] else "The settings are"
    return f"{where} wrong: {error['msg'].removeprefix('Value error, ')}"
