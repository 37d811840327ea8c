"""OpenTelemetry spans and metrics. `methods.py` opens the spans, and `Counters` reports outcomes.

Only OpenTelemetry's API is used, not its SDK. Nothing is imported or recorded until the application
has set up a tracer or meter provider.
"""

import os
import sys
import time
from contextvars import ContextVar
from functools import cache
from typing import TYPE_CHECKING, TypeVar

from askonce.results import Reason, Result
from askonce.runtime.steps import Steps

if TYPE_CHECKING:
    from opentelemetry.trace import Span

T = TypeVar("T")

_BUCKETS_S = (0.0001, 0.00025, 0.0005, 0.001, 0.0025, 0.005, 0.01, 0.025, 0.1, 0.5, 2.5, 10, 60)

# The running operation's span, and the labels that its duration will be recorded under.
_current: ContextVar[tuple["Span", dict[str, str | bool]]] = ContextVar("askonce.operation")


def enabled() -> bool:
    """Whether the application has set up OpenTelemetry. Cheap enough to ask on every call."""
    if "opentelemetry.context" not in sys.modules:
        return False
    # The public getters read the environment each time, which takes microseconds.
    return bool(
        getattr(sys.modules.get("opentelemetry.trace"), "_TRACER_PROVIDER", None)
        or getattr(sys.modules.get("opentelemetry.metrics._internal"), "_METER_PROVIDER", None)
    )


class _Instruments:
    """The tracer and the metrics. They also work with a provider that is set up after them."""

    def __init__(self) -> None:
        from opentelemetry import metrics, trace

        meter = metrics.get_meter("askonce")
        self.tracer = trace.get_tracer("askonce")
        self.failed = trace.StatusCode.ERROR
        self.calls = meter.create_counter(
            "askonce.calls", "{call}", "Reads and writes, by outcome and reason."
        )
        self.tokens = meter.create_counter(
            "askonce.saved.tokens", "{token}", "What the answers that hit had cost to generate."
        )
        self.seconds = meter.create_counter(
            "askonce.saved.time", "s", "How long the answers that hit had taken to generate."
        )
        self.duration = meter.create_histogram(
            "askonce.operation.duration",
            "s",
            "How long the cache's methods take. A miss in `ask` includes generating the answer.",
            explicit_bucket_boundaries_advisory=_BUCKETS_S,
        )


_instruments = cache(_Instruments)


def count(
    namespace: str, cache: str, outcome: str, reason: str, calls: int, tokens: int, seconds: float
) -> None:
    """Add to the metrics, and note the outcome on the span of the operation that it came from."""
    instruments = _instruments()
    where = {"askonce.namespace": namespace, "askonce.cache": cache}
    instruments.calls.add(
        calls, where | {"askonce.outcome": outcome, "askonce.reason": str(reason)}
    )
    if outcome == "hit":
        instruments.tokens.add(tokens, where)
        instruments.seconds.add(seconds, where)
    if current := _current.get(None):
        span, labels = current
        labels["askonce.cache"] = cache
        if outcome in ("hit", "miss"):
            labels["askonce.hit"] = outcome == "hit"
            span.set_attribute("askonce.reason", str(reason))
        span.add_event(f"askonce.{outcome}", {"askonce.reason": str(reason)})


def in_span(operation: str, steps: Steps[T]) -> Steps[T]:
    """Run an operation in a span, and record how long it took."""
    instruments = _instruments()
    labels: dict[str, str | bool] = {"askonce.operation": operation}
    started = time.perf_counter()
    # An error's message can quote the question, so only its type is recorded.
    with instruments.tracer.start_as_current_span(
        f"askonce.{operation}", record_exception=False, set_status_on_exception=False
    ) as span:
        token = _current.set((span, labels))
        try:
            value = yield from steps
            if isinstance(value, Result):
                _describe(span, value)
            return value
        except Exception as error:
            labels["error.type"] = type(error).__name__
            span.set_status(instruments.failed)
            raise
        finally:
            _current.reset(token)
            span.set_attributes(labels)
            instruments.duration.record(time.perf_counter() - started, labels)


def _describe(span: "Span", result: Result) -> None:
    if result.similarity is not None:
        span.set_attribute("askonce.similarity", result.similarity)
    if result.entry_id is not None:
        span.set_attribute("askonce.entry_id", result.entry_id)
    if result.hit_id is not None:
        span.set_attribute("askonce.hit_id", result.hit_id)
    if result.reason != Reason.PERSONAL and os.environ.get("ASKONCE_TRACE_QUESTIONS") == "true":
        span.set_attribute("askonce.question", result.question)
