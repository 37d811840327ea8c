"""`SemanticCache` and `AsyncSemanticCache`, the two public classes.

Each method is an operation from a file beside this one. An operation is written once, as a
generator, and `blocking` or `awaitable` turns it into a method.
"""

from typing import Self

from askonce.backend.backend import Backend
from askonce.db.url import Url
from askonce.matching import MatchCheck
from askonce.runtime.methods import awaitable, blocking
from askonce.runtime.steps import run
from askonce.semantic import by_vector, complaints, feedback, invalidate, maintenance
from askonce.semantic.engine import Clock, Engine
from askonce.semantic.explain import explain
from askonce.semantic.get import get, get_many
from askonce.semantic.matcher import Judge, Matcher, warn_of_a_distance
from askonce.semantic.put import ask, put, warm


class _Constructor:
    """What both classes share: how they are opened."""

    def __init__(
        self,
        threshold: float | None = None,
        ttl_s: float = 86_400,
        clock: Clock | None = None,
        *,
        url: Url | None = None,
        namespace: str = "default",
        embedder: object = None,
        check: MatchCheck | bool = True,
        verifier: Judge | None = None,
        sample_rate: float = 0.0,
        comparator: Judge | None = None,
        wrong_hit_budget: float | None = None,
        comparisons_per_minute: float = 6_000,
        timeout_s: float = 2.0,
        max_connections: int = 10,
        max_size_mb: float = 4096,
        hint_memory_mb: float = 256,
        durable_writes: bool = False,
    ) -> None:
        """Connect and check the schema. A wrong set-up raises; a database that is down does not.

        threshold: the lowest cosine similarity accepted. Only text calls on a bundled embedder
            have a default.
        ttl_s: how long an entry lives, unless its answer says otherwise.
        clock: an object whose `now()` gives seconds, in place of database time.
        url: defaults to $ASKONCE_DATABASE_URL, then to the local Postgres. It may be a function,
            which is called for each new connection.
        namespace: keeps applications that share a database apart.
        embedder: see `askonce.embedding`. If given, vectors that you pass count as its own.
        check: whether, or with which `MatchCheck`, text matches are checked beyond the threshold.
        verifier: `(question, stored_question) -> bool`, asked last about every new match.
        sample_rate: the share of hits to generate afresh and compare. 1 is shadow mode.
        comparator: `(cached_answer, fresh_answer) -> bool`, which judges those samples.
        wrong_hit_budget: learn from the comparator which questions share an answer, and serve as
            many as keeps the wrong share of hits within this. It needs no threshold.
        comparisons_per_minute: how often this object may call the comparator in order to learn.
        timeout_s: how long a request waits for the database, the embedder or the verifier.
        max_size_mb: the namespace's size in the database, kept by evicting the least used.
        hint_memory_mb: this process's memory for sketches, at under 100 bytes an entry.
        durable_writes: whether a new entry waits for the disk. Purges and replacements always do.
        """
        warn_of_a_distance(threshold)
        matcher = Matcher(
            threshold, embedder, check, verifier, timeout_s, learns=wrong_hit_budget is not None
        )
        backend = Backend(url, namespace, timeout_s=timeout_s, max_connections=max_connections)
        try:
            self._engine = Engine(
                backend,
                matcher,
                ttl_s=ttl_s,
                clock=clock,
                sample_rate=sample_rate,
                comparator=comparator,
                wrong_hit_budget=wrong_hit_budget,
                comparisons_per_minute=comparisons_per_minute,
                max_size_mb=max_size_mb,
                hint_memory_mb=hint_memory_mb,
                durable_writes=durable_writes,
            )
        except ValueError:
            run(backend.close())
            raise
        backend.background.when_dropped(self, backend.close)
        backend.background.start_timer()


class SemanticCache(_Constructor):
    """Answers for questions that mean the same. Safe across threads and fork."""

    store = blocking(by_vector.store)
    lookup = blocking(by_vector.lookup)
    get = blocking(get)
    get_many = blocking(get_many)
    explain = blocking(explain)
    put = blocking(put)
    ask = blocking(ask)
    warm = blocking(warm)
    invalidate_source = blocking(invalidate.invalidate_source)
    invalidate_sources = blocking(invalidate.invalidate_sources)
    sync_sources = blocking(invalidate.sync_sources)
    invalidate_scope = blocking(invalidate.invalidate_scope)
    invalidate_tenant = blocking(invalidate.invalidate_tenant)
    invalidate_prompt_version = blocking(invalidate.invalidate_prompt_version)
    invalidate_entry = blocking(invalidate.invalidate_entry)
    invalidate_all = blocking(invalidate.invalidate_all)
    erase_tenant = blocking(invalidate.erase_tenant)
    report_wrong = blocking(complaints.report_wrong)
    set_distinct_terms = blocking(complaints.set_distinct_terms)
    distinct_terms = blocking(complaints.distinct_terms)
    apply_setting = blocking(feedback.apply_setting)
    labelled_pairs = blocking(feedback.labelled_pairs)
    wrong_hit_estimate = blocking(feedback.wrong_hit_estimate)
    hit_rate = blocking(maintenance.hit_rate)
    load_models = blocking(maintenance.load_models)
    flush = blocking(maintenance.flush)
    sweep = blocking(maintenance.sweep)
    close = blocking(maintenance.close)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()


class AsyncSemanticCache(_Constructor):
    """`SemanticCache`, awaited. Only its constructor blocks, so make it at start-up."""

    store = awaitable(by_vector.store)
    lookup = awaitable(by_vector.lookup)
    get = awaitable(get)
    get_many = awaitable(get_many)
    explain = awaitable(explain)
    put = awaitable(put)
    ask = awaitable(ask)
    warm = awaitable(warm)
    invalidate_source = awaitable(invalidate.invalidate_source)
    invalidate_sources = awaitable(invalidate.invalidate_sources)
    sync_sources = awaitable(invalidate.sync_sources)
    invalidate_scope = awaitable(invalidate.invalidate_scope)
    invalidate_tenant = awaitable(invalidate.invalidate_tenant)
    invalidate_prompt_version = awaitable(invalidate.invalidate_prompt_version)
    invalidate_entry = awaitable(invalidate.invalidate_entry)
    invalidate_all = awaitable(invalidate.invalidate_all)
    erase_tenant = awaitable(invalidate.erase_tenant)
    report_wrong = awaitable(complaints.report_wrong)
    set_distinct_terms = awaitable(complaints.set_distinct_terms)
    distinct_terms = awaitable(complaints.distinct_terms)
    apply_setting = awaitable(feedback.apply_setting)
    labelled_pairs = awaitable(feedback.labelled_pairs)
    wrong_hit_estimate = awaitable(feedback.wrong_hit_estimate)
    hit_rate = awaitable(maintenance.hit_rate)
    load_models = awaitable(maintenance.load_models)
    flush = awaitable(maintenance.flush)
    sweep = awaitable(maintenance.sweep)
    close = awaitable(maintenance.close)

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *_: object) -> None:
        await self.close()
