"""Running one of `admin`'s queries for a request: on a thread, a few at a time, and not forever.

The console and the statistics use this. Such a query may scan a table, so it gets a connection of
its own, and never holds one that a lookup is waiting for.
"""

import asyncio
import logging
from collections.abc import Callable
from typing import Annotated, Concatenate, ParamSpec, TypeVar

from fastapi import Query
from sqlalchemy import Connection, text

from askonce.admin.connection import reading
from askonce.errors import AskonceError, UnavailableError
from askonce.runtime.methods import steps_of
from askonce.runtime.steps import run_async
from askonce.semantic.maintenance import flush_counts
from askonce.server.access import Caller
from askonce.validation import DAYS_KEPT

log = logging.getLogger("askonce")

Days = Annotated[int, Query(ge=1, le=DAYS_KEPT, description="How far back to count.")]

_TIMEOUT_S = 30

P = ParamSpec("P")
T = TypeVar("T")


async def read(
    caller: Caller,
    query: Callable[Concatenate[Connection, P], T],
    /,
    *arguments: P.args,
    **keywords: P.kwargs,
) -> T:
    """What the query returns, once this worker has written the hits that it holds in memory."""

    def on_a_connection() -> T:
        with reading(caller.service.url) as connection:
            connection.execute(text(f"SET LOCAL statement_timeout = '{_TIMEOUT_S}s'"))
            return query(connection, *arguments, **keywords)

    await run_async(steps_of(caller.cache, flush_counts))
    try:
        async with asyncio.timeout(_TIMEOUT_S):
            loop = asyncio.get_running_loop()
            return await loop.run_in_executor(caller.service.readers, on_a_connection)
    except (TimeoutError, AskonceError) as error:
        cause = str(error) or f"no answer in {_TIMEOUT_S} s"
        log.warning("A query for the console or the statistics failed: %s", cause)
        raise UnavailableError(cause) from None
