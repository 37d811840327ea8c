"""From a chat request to a question, a scope and a context, and from its reply to an answer.

Requests and replies are plain JSON here, in the shapes that the providers have in common.
"""

from collections.abc import Awaitable, Callable
from contextlib import suppress
from dataclasses import dataclass
from typing import Any, NamedTuple, TypeAlias

from askonce.integrations.options import Caching, current_options
from askonce.keys import digest
from askonce.results import Answer, Result
from askonce.runtime.methods import steps_of
from askonce.runtime.steps import Steps
from askonce.scope import Scope, checked_scope
from askonce.semantic.cache import AsyncSemanticCache, SemanticCache
from askonce.semantic.get import get
from askonce.semantic.put import ask, put
from askonce.validation import MAX_QUESTION_BYTES, canonical_json, checked_name

Json: TypeAlias = dict[str, Any]
Cache: TypeAlias = SemanticCache | AsyncSemanticCache
ScopeSource: TypeAlias = Scope | Callable[[], Scope] | None

# What reading a request or reply raises when it is not in a shape that can be cached.
UNCACHEABLE = (ValueError, LookupError, TypeError, AttributeError, RecursionError)

_END_USER = ("user", "user_id", "safety_identifier", "prompt_cache_key")
_ROLES = ("system", "developer", "user", "assistant")
_TEXT_PARTS = ("text", "input_text")
_LONGEST_BARE_QUESTION = 300
# Blank, so that it is never stored. Personal, so that callers who wait for it go ahead at once.
NO_ANSWER = Answer("", sources=(), personal=True)


class Request(NamedTuple):
    """`settings` is all that bears on the reply besides the messages."""

    messages: list[Json]
    settings: Json


class Reply(NamedTuple):
    """A finished reply: its text for operators, and the `body` that a hit is rebuilt from."""

    text: str
    body: object
    tokens: int


@dataclass(frozen=True, slots=True)
class Turn:
    """One cacheable call to a model."""

    cache: Cache
    scope: Scope
    question: str
    context: str
    options: Caching

    def get(self, *, refresh: bool = False) -> Steps[Result]:
        return self._find(get, refresh=refresh)

    def ask(self, generate: Callable[[str], Answer | Awaitable[Answer]]) -> Steps[Result]:
        return self._find(ask, generate)

    def put(self, miss: Result, read: Callable[[], Reply]) -> Steps[bool]:
        return steps_of(self.cache, put, miss, self.answer(read))

    def answer(self, read: Callable[[], Reply]) -> Answer:
        """The reply that `read` gives, or else an answer that will not be stored."""
        with suppress(*UNCACHEABLE):
            reply = read()
            return Answer(
                reply.text,
                sources=self.options.sources,
                personal=self.options.personal,
                ttl_s=self.options.ttl_s,
                metadata={"reply": reply.body},
                tokens=reply.tokens,
            )
        return NO_ANSWER

    def _find(
        self, operation: Callable[..., Steps[Result]], *args: object, refresh: bool = False
    ) -> Steps[Result]:
        result = self.options.result = yield from steps_of(
            self.cache,
            operation,
            self.scope,
            self.question,
            *args,
            context=self.context,
            personal=self.options.personal,
            refresh=refresh or self.options.refresh,
        )
        return result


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

    def turn(self, read: Callable[[], Request]) -> Turn | None:
        """The call that `read` describes, or None if it should go straight to the model."""
        options = current_options()
        options.result = None
        if options.skip:
            return None
        scope = self.scope()
        with suppress(*UNCACHEABLE):
            messages, settings = read()
            question, exact = _split(messages, options.question)
            if options.share_across_users:
                settings = _without_end_user(settings)
            context = digest(canonical_json("the request", [settings, exact])).hex()
            return Turn(self.cache, scope, question, context, options)
        return None


def require(condition: object, otherwise: str) -> None:
    """Give up on caching this request or reply unless `condition` holds."""
    if not condition:
        raise ValueError(otherwise)


def unspent(usage: Json) -> Json:
    """A reply's usage with every count at zero, so that code which reads it finds its fields."""
    return {
        key: unspent(value)
        if isinstance(value, dict)
        else 0
        if type(value) in (int, float)
        else value
        for key, value in usage.items()
    }


def _split(messages: list[Json], named: str | None) -> tuple[str, object]:
    """The question, and everything else in the messages."""
    *history, last = messages
    require(last["role"] == "user", "the last message is not the user's")
    require(not any(map(_involves_a_tool, messages)), "the turn follows a tool result")
    parts = _parts(last)
    texts = {at: part["text"] for at, part in enumerate(parts) if part["type"] in _TEXT_PARTS}
    at = max(texts, key=lambda at: (bool(named and named in texts[at]), at))
    text = texts[at]
    if named and named in text:
        before, question, after = text.rpartition(named)
        rest = [before, after]
    elif not named and len(text) <= _LONGEST_BARE_QUESTION and "\n" not in text.strip():
        question, rest = text, ["", ""]
    else:  # it may be mostly wrapping, which would make any two questions look alike
        question, rest = text, [text]
    parts[at] = {**parts[at], "text": rest}
    checked_name("question", question, MAX_QUESTION_BYTES)
    return question, [*history, {**last, "content": parts}]


def _parts(message: Json) -> list[Json]:
    content = message.get("content") or []
    return [
        {"type": "text", "text": part} if isinstance(part, str) else part
        for part in ([content] if isinstance(content, str) else content)
    ]


def _involves_a_tool(message: Json) -> bool:
    if "role" not in message:  # an item of the Responses API
        return bool(message["type"] != "reasoning")
    return message["role"] not in _ROLES or any(
        part.get("type", "").endswith("tool_result") for part in _parts(message)
    )


def _without_end_user(settings: Json) -> Json:
    """Looks only where providers and LangChain put the name: a tool may have a `user` too."""
    nests = ("body", "metadata", "model", "kwargs", "model_kwargs", "extra_body", "headers")
    return {
        key: _without_end_user(value) if key in nests and isinstance(value, dict) else value
        for key, value in settings.items()
        if key not in (*_END_USER, "anthropic-user-profile-id")
    }
