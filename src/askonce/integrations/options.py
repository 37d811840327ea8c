"""`caching()`: what an application says about its calls, beyond the requests themselves."""

from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass, field, replace
from typing import Any

from askonce.results import Result
from askonce.scope import Scope, checked_scope
from askonce.validation import checked_flag, checked_number, checked_sources


@dataclass(slots=True)
class Caching:
    """A `caching` block. `result` is its latest call's, or None if that skipped the cache."""

    scope: Scope | None = None
    question: str | None = None
    sources: Mapping[str, str | None] = field(default_factory=dict)
    ttl_s: float | None = None
    personal: bool = False
    skip: bool = False
    refresh: bool = False
    share_across_users: bool = False
    result: Result | None = None


_block: ContextVar[Caching] = ContextVar("askonce.caching")


def current_options() -> Caching:
    return _block.get(None) or Caching()


@contextmanager
def caching(
    *,
    scope: Scope | None = None,
    question: str | None = None,
    sources: Iterable[str] | Mapping[str, str | None] = (),
    ttl_s: float | None = None,
    personal: bool | None = None,
    skip: bool | None = None,
    refresh: bool | None = None,
    share_across_users: bool | None = None,
) -> Iterator[Caching]:
    """Set options for the model calls that this thread or task makes inside the block.

    scope: takes the place of the integration's own.
    question: the part of the last message to match by meaning. The rest must match exactly.
    sources, ttl_s: as in `Answer`.
    personal: neither read nor write, and count a miss.
    skip: leave the cache out altogether.
    refresh: call the model, and replace the stored answer.
    share_across_users: match requests that name different end users or carry other credentials.

    An inner block inherits what it does not set, and adds to the sources.
    """
    if not isinstance(question, str | None):
        raise ValueError(f"question must be a string, not {type(question).__name__}")
    flags = {
        "personal": personal,
        "skip": skip,
        "refresh": refresh,
        "share_across_users": share_across_users,
    }
    given: dict[str, Any] = {
        "scope": None if scope is None else checked_scope(scope),
        "question": question,
        "ttl_s": None if ttl_s is None else checked_number("ttl_s", ttl_s, 0),
        **{name: checked_flag(name, flag) for name, flag in flags.items() if flag is not None},
    }
    outer = current_options()
    block = replace(
        outer,
        sources={**outer.sources, **checked_sources(sources)},
        result=None,
        **{name: value for name, value in given.items() if value is not None},
    )
    token = _block.set(block)
    try:
        yield block
    finally:
        _block.reset(token)
