"""Copying models' list prices into the `prices` table, where the views find them.

`Counters` calls this in the background, when it first counts a model. The prices are those that
the genai-prices package ships with, so there is no network call. An operator's own price, which
`admin/prices.py` sets, is never overwritten.
"""

from collections.abc import Iterable
from contextlib import suppress
from functools import partial
from typing import NamedTuple

from sqlalchemy import false
from sqlalchemy.dialects.postgresql import insert

from askonce.db import models
from askonce.db.database import Database
from askonce.db.statement import Statement, params_for
from askonce.runtime.steps import Compute, Steps

# With "litellm", the library finds the provider from a name such as gpt-4o or openai/gpt-4o. It
# cannot do that for OpenAI's embedding models, or for the names that Bedrock uses.
_PROVIDERS = ("litellm", "openai", "aws")
_FEW_TOKENS = 1_000  # few enough that no surcharge for a long prompt applies


class Price(NamedTuple):
    """Dollars for a million tokens of each kind."""

    input: float
    output: float
    cached: float


def _record_statement() -> Statement:
    row = models.Price
    given = params_for(row.namespace, row.model, row.input, row.output, row.cached)
    add = insert(row).values({each.key: each for each in given} | {"is_own": false()})
    new = {name: add.excluded[name] for name in Price._fields}
    return Statement(
        add.on_conflict_do_update(constraint="prices_pkey", set_=new, where=~row.is_own)
    )


_RECORD = _record_statement()


def list_price(model: str) -> Price | None:
    """What the model's provider asks today, or None if the library does not know the model."""
    from genai_prices import Usage, calc_price  # its tables are slow to import

    def per_million(provider: str, **tokens: int) -> float:
        bill = calc_price(Usage(**tokens), model.removeprefix("models/"), provider_id=provider)
        return float(bill.total_price * 1_000_000 / _FEW_TOKENS)

    for provider in _PROVIDERS:
        with suppress(LookupError):
            return Price(
                per_million(provider, input_tokens=_FEW_TOKENS),
                per_million(provider, output_tokens=_FEW_TOKENS),
                per_million(provider, input_tokens=_FEW_TOKENS, cache_read_tokens=_FEW_TOKENS),
            )
    return None


def record_list_prices(database: Database, namespace: str, names: Iterable[str]) -> Steps[None]:
    for model in names:
        if price := (yield Compute(partial(list_price, model))):
            yield from database.query(_RECORD, namespace=namespace, model=model, **price._asdict())
