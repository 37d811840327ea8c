"""From a chat request to a question, a scope and a context, and from its reply to an answer.

The HTTP layer (`transport.py`) and the LangChain cache both come through here, so the rules for
what must match are written once. A *turn* is one call to a model that can be cached.
"""

import math
import re
import time
from collections.abc import Callable, Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from typing import Any, TypeAlias

from askonce.integrations.options import Caching, current_options
from askonce.integrations.question import split
from askonce.integrations.shapes import UNCACHEABLE, ChatReply, ChatRequest, Json, require
from askonce.keys import digest
from askonce.results import Answer, Result, values_in
from askonce.runtime.methods import steps_of
from askonce.runtime.steps import Compute, Steps, T
from askonce.scope import Scope, checked_scope
from askonce.semantic.cache import AsyncSemanticCache, SemanticCache
from askonce.semantic.get import find_or_miss
from askonce.semantic.put import find_or_generate, put
from askonce.validation import canonical_json

Cache: TypeAlias = SemanticCache | AsyncSemanticCache
ScopeSource: TypeAlias = Scope | Callable[[], Scope] | None

# The fields in which a request names its end user.
END_USER = ("user", "user_id", "user_profile_id", "safety_identifier", "prompt_cache_key")
# The fields that hold more settings. Others, such as a tool's parameters, may have any key.
_NESTED_SETTINGS = ("body", "metadata", "model", "kwargs", "model_kwargs", "extra_body", "headers")
# The fields of a reply that the model does not write, so that they cannot repeat the asker.
_SET_BY_THE_PROTOCOL = {
    *("type", "role", "object", "status", "finish_reason", "stop_reason", "index", "id"),
    *("model", "model_name", "service_tier", "system_fingerprint", "signature", "usage"),
    *("created", "created_at"),
}
_SCREENS_THE_QUESTION = re.compile("moderation|guardrail", re.IGNORECASE)
_MAX_AGE = re.compile(r'max-age="?(\d{1,10})')
_LARGE_REQUEST_BYTES = 250_000

# It is blank, so it is never stored, and personal, so callers who wait for it go ahead at once.
NO_ANSWER = Answer("", sources=(), personal=True)


class _ChatAnswer(Answer):
    def _other_text(self) -> str:
        """A reply's `"type": "text"` is no echo of a question that has the word "text" in it."""
        values = values_in(self.metadata["reply"], _SET_BY_THE_PROTOCOL)
        return "\n".join(value for value in values if value != self.text)


@dataclass(frozen=True, slots=True)
class Turn:
    """One call to a model, ready to be looked up. It takes no hit older than `max_age_s`."""

    cache: Cache
    scope: Scope
    question: str
    context: str
    options: Caching
    max_age_s: float

    def get(self, *, refresh: bool = False) -> Steps[Result]:
        return self._find(find_or_miss, refresh=refresh)

    def ask(self, generate: Callable[[Result], Steps[Answer]]) -> Steps[Result]:
        return self._find(find_or_generate, generate)

    def put(self, miss: Result, answer: Answer) -> Steps[bool]:
        return steps_of(self.cache, put, miss, answer)

    def answer(self, read: Callable[[], ChatReply]) -> Steps[Answer]:
        """The reply that `read` gives, or else an answer that will not be stored.

        It is read off the event loop, since checking it against a schema can take a while.
        """
        answer: Answer = yield Compute(partial(self._answer, read))
        return answer

    def _answer(self, read: Callable[[], ChatReply]) -> Answer:
        with suppress(*UNCACHEABLE):
            reply = read()
            return _ChatAnswer(
                reply.text,
                sources=self.options.sources,
                personal=self.options.personal,
                ttl_s=self.options.ttl_s,
                metadata={"reply": reply.body, "created": time.time(), "wording": self._wording()},
                tokens=reply.tokens,
                cost=reply.cost,
            )
        return NO_ANSWER

    def repeats(self, hit: Result) -> bool:
        """Whether the hit was stored for this very request: the same words from the same caller.

        If not, the hit must leave out whatever leads back to the first request. That is the model's
        reasoning, which quotes the question, and the id under which the provider keeps the chat.
        """
        return hit.metadata["wording"] == self._wording() and not self.options.share_across_users

    def _wording(self) -> str:
        return digest(self.question).hex()

    def _find(
        self, operation: Callable[..., Steps[Result]], *args: object, refresh: bool = False
    ) -> Steps[Result]:
        self.options.result = yield from steps_of(
            self.cache,
            operation,
            self.scope,
            self.question,
            *args,
            context=self.context,
            personal=self.options.personal,
            refresh=refresh or self.options.refresh or not self.max_age_s,
            is_too_old=lambda metadata: age_s(metadata) > self.max_age_s,
        )
        return self.options.result


class Chat:
    """A cache, and the scope of the calls that go through it."""

    def __init__(self, cache: Cache, scope: ScopeSource) -> None:
        if not isinstance(cache, SemanticCache | AsyncSemanticCache):
            raise ValueError(
                f"cache must be a SemanticCache or AsyncSemanticCache, not {type(cache).__name__}"
            )
        self.cache = cache
        self._scope = scope if scope is None or callable(scope) else checked_scope(scope)

    def scope(self) -> Scope:
        scope = current_options().scope or (self._scope() if callable(self._scope) else self._scope)
        if scope is None:
            raise ValueError(
                "this call has no scope: give the integration one, "
                "or make the call inside `with caching(scope=...)`"
            )
        return checked_scope(scope)

    def turn(self, read: Callable[[], ChatRequest], size: int) -> Steps[Turn | None]:
        """The call that `read` describes, or None if it should go straight to the model."""
        options = current_options()
        options.result = None
        if options.skip:
            return None
        describe = partial(self._turn, read, self.scope(), options)
        return (yield from off_loop_if_large(size, describe))

    def _turn(self, read: Callable[[], ChatRequest], scope: Scope, options: Caching) -> Turn | None:
        with suppress(*UNCACHEABLE):
            request = read()
            names = set(_setting_names(request.settings))
            require("web_search_options" not in names, "the provider will search the web")
            max_age_s = _max_age_s(request.cache_control)
            question, rest = split(request.messages, options.question)
            must_match: list[Any] = [rest]
            if options.share_across_users:
                must_match.append(_without_end_user(request.settings))
            else:
                must_match += [request.settings, request.credentials]
            # A provider that screens questions has to see each new wording.
            if request.same_wording or any(map(_SCREENS_THE_QUESTION.search, names)):
                must_match.append(question)
            context = digest(canonical_json("the request", must_match)).hex()
            return Turn(self.cache, scope, question, context, options, max_age_s)
        return None


def off_loop_if_large(size: int, work: Callable[[], T]) -> Steps[T]:
    """Do some work on a request of `size` bytes. For a small one, a thread would cost more."""
    result: T = work() if size < _LARGE_REQUEST_BYTES else (yield Compute(work))
    return result


def age_s(metadata: Mapping[str, Any]) -> float:
    """How long ago the provider gave the reply that was stored with this metadata."""
    return max(time.time() - float(metadata["created"]), 0)


def _max_age_s(cache_control: str) -> float:
    require("no-store" not in cache_control, "the caller wants no cache involved")
    if "no-cache" in cache_control:
        return 0
    return min(map(int, _MAX_AGE.findall(cache_control)), default=math.inf)


def _setting_names(settings: Json) -> Iterator[str]:
    for key, value in settings.items():
        if key in _NESTED_SETTINGS and isinstance(value, dict):
            yield from _setting_names(value)
        elif value is not None:
            yield key


def _without_end_user(settings: Json) -> Json:
    kept = {}
    for key, value in settings.items():
        if key in _NESTED_SETTINGS and isinstance(value, dict):
            if inner := _without_end_user(value):
                kept[key] = inner
        elif key not in END_USER:
            kept[key] = value
    return kept
