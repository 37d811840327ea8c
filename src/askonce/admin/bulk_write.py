"""What both kinds of import, `restore.py` and `faqs.py`, use to read a file and write entries."""

import math
from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path
from typing import TypeVar

from askonce.admin.connection import TIMEOUT_S
from askonce.admin.export import Progress
from askonce.backend.backend import Backend
from askonce.errors import UnavailableError
from askonce.results import FAILURES
from askonce.scope import Scope
from askonce.semantic.engine import Engine
from askonce.semantic.matcher import Matcher
from askonce.tables import Row

T = TypeVar("T")

_ROWS_AT_ONCE = 500
_CHARS_AT_ONCE = 4_000_000


def importing_engine(backend: Backend, outcomes: Counter[str], embedder: object = None) -> Engine:
    """A semantic cache that evicts nothing. It counts its writes in `outcomes`, not as traffic.

    Every imported answer brings its own TTL.
    """

    def count(_scope: Scope, outcome: str, reason: str = "", calls: int = 1, *_: object) -> None:
        # This stands in for `Counters.count`, which the engine calls for each batch of writes.
        if reason in FAILURES:
            stopped = f"The import stopped after {outcomes['imported']:,} entries"
            raise UnavailableError(f"{stopped}: the database or a model failed. Run it again.")
        outcomes["imported" if outcome == "stored" else str(reason)] += calls

    matcher = Matcher(1, embedder, check=False, verifier=None, timeout_s=TIMEOUT_S)
    return Engine(backend, matcher, ttl_s=0, max_size_mb=math.inf, durable_writes=True, count=count)


def checked_batches(
    path: Path,
    read: Callable[[], Iterable[Row]],
    parse: Callable[[Row], T],
    progress: Progress | None,
) -> Iterator[list[T]]:
    """Parse the whole file now, so that a bad one writes nothing. Then read it again in batches."""
    if path.exists() and not path.is_file():
        raise ValueError(f"{path} is not a plain file. An import reads twice, so save it first")
    total = sum(1 for _ in map(parse, read()))

    def batches() -> Iterator[list[T]]:
        batch, chars = [], 0
        for done, row in enumerate(read(), 1):
            batch.append(parse(row))
            chars += row.chars
            if len(batch) == _ROWS_AT_ONCE or chars > _CHARS_AT_ONCE:
                yield batch
                batch, chars = [], 0
                if progress:
                    progress(done, total)
        if batch:
            yield batch

    return batches()
