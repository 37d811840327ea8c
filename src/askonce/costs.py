"""What it cost to make an answer, which each hit on that answer then counts as saved.

A cost is kept in tokens. The views turn tokens into dollars, by the prices of `backend/prices.py`.
"""

import json
from collections.abc import Mapping
from typing import Any, Generic, NamedTuple, TypeVar

from askonce.validation import checked_name, checked_number

V = TypeVar("V")

MOST_TOKENS = 10**9


class Cost(NamedTuple):
    """One call to a model, as its provider bills it.

    `cached_tokens` are those of the input tokens that the provider read from its own prompt cache,
    at a lower price. `output_tokens` include the model's reasoning.
    """

    model: str
    input_tokens: int
    output_tokens: int = 0
    cached_tokens: int = 0

    @property
    def tokens(self) -> int:
        return self.input_tokens + self.output_tokens


class Costed(NamedTuple, Generic[V]):
    """A value for one of the three caches, with what it cost and how long it took to make."""

    value: V
    cost: Cost | None = None
    seconds: float = 0.0


def checked_cost(cost: object) -> Cost:
    if not isinstance(cost, Cost):
        raise ValueError(
            f"cost must be a Cost(model, input_tokens, output_tokens), not {type(cost).__name__}"
        )
    input_tokens = int(checked_number("input_tokens", cost.input_tokens, 0, MOST_TOKENS))
    return Cost(
        checked_name("model", cost.model),
        input_tokens,
        int(checked_number("output_tokens", cost.output_tokens, 0, MOST_TOKENS)),
        int(checked_number("cached_tokens", cost.cached_tokens, 0, input_tokens)),
    )


def reported_cost(
    model: object, input_tokens: object, output_tokens: object, cached_tokens: object = 0
) -> Cost | None:
    """The cost that a provider's reply reports, or None if a part is missing or makes no sense."""
    try:
        return checked_cost(Cost(model, input_tokens, output_tokens, cached_tokens or 0))  # type: ignore[arg-type]
    except ValueError:
        return None


def openai_cost(completion: Mapping[str, Any]) -> Cost | None:
    """The cost that a chat completion reports. The integrations and `LLMJudge` both read those."""
    usage = completion.get("usage") or {}
    return reported_cost(
        completion.get("model"),
        usage.get("prompt_tokens"),
        usage.get("completion_tokens"),
        (usage.get("prompt_tokens_details") or {}).get("cached_tokens"),
    )


def in_dollars(amount: float | None) -> str:
    """An amount for people to read. A few calls cost less than a cent, which must still show."""
    if amount is None:
        return "no price"
    return f"{'-' if amount < 0 else ''}${abs(amount):,.{4 if 0 < abs(amount) < 1 else 2}f}"


def cost_json(cost: Cost | None) -> str | None:
    """The text for a `cost` column. `Cost(**value)` reads the column's value back."""
    return None if cost is None else json.dumps(cost._asdict())
