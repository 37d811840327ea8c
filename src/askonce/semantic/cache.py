"""The semantic cache's two faces. Both run the same operations."""

from typing import Self

from askonce.facade import awaitable, blocking
from askonce.matching import MatchCheck
from askonce.semantic import by_vector, feedback, filling, purging, reading, tending
from askonce.semantic.engine import Clock, Engine
from askonce.semantic.matcher import Judge, Matcher
from askonce.steps import run
from askonce.upkeep.instance import Instance


class _Opened:
    def __init__(
        self,
        threshold: float | None = None,
        ttl_s: float = 86_400,
        clock: Clock | None = None,
        *,
        url: str | None = None,
        namespace: str = "default",
        embedder: object = None,
        check: MatchCheck | bool = True,
        verifier: Judge | None = None,
        sample_rate: float = 0.0,
        comparator: Judge | None = None,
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
        url: defaults to $ASKONCE_DATABASE_URL, then to the local Postgres.
        namespace: keeps applications that share a database apart.
        embedder: see `askonce.embedding`. If given, vectors that you pass count as its own.
        check: whether, or with which `MatchCheck`, text matches are checked beyond the threshold.
        verifier: `(question, stored_question) -> bool`, asked last about every new match.
        sample_rate: the share of hits to generate afresh and compare. 1 is shadow mode.
        comparator: `(cached_answer, fresh_answer) -> bool`, which judges those samples.
        timeout_s: how long a request waits for the database, the embedder or the verifier.
        max_size_mb: the namespace's size in the database, kept by evicting the least used.
        hint_memory_mb: this process's memory for sketches, at under 100 bytes an entry.
        durable_writes: whether a write waits for the disk. Purges always do.
        """
        matcher = Matcher(threshold, embedder, check, verifier, timeout_s)
        instance = Instance(url, namespace, timeout_s=timeout_s, max_connections=max_connections)
        try:
            self._engine = Engine(
                instance,
                matcher,
                ttl_s=ttl_s,
                clock=clock,
                sample_rate=sample_rate,
                comparator=comparator,
                max_size_mb=max_size_mb,
                hint_memory_mb=hint_memory_mb,
                durable_writes=durable_writes,
            )
        except ValueError:
            run(instance.close())
            raise
        instance.chores.when_dropped(self, instance.close)
        instance.wake()


class SemanticCache(_Opened):
    """Answers for questions that mean the same. Safe across threads and fork."""

    store = blocking(by_vector.store)
    lookup = blocking(by_vector.lookup)
    get = blocking(reading.get)
    get_many = blocking(reading.get_many)
    explain = blocking(reading.explain)
    put = blocking(filling.put)
    ask = blocking(filling.ask)
    warm = blocking(filling.warm)
    invalidate_source = blocking(purging.invalidate_source)
    invalidate_sources = blocking(purging.invalidate_sources)
    sync_sources = blocking(purging.sync_sources)
    invalidate_scope = blocking(purging.invalidate_scope)
    invalidate_tenant = blocking(purging.invalidate_tenant)
    invalidate_prompt_version = blocking(purging.invalidate_prompt_version)
    invalidate_entry = blocking(purging.invalidate_entry)
    invalidate_all = blocking(purging.invalidate_all)
    erase_tenant = blocking(purging.erase_tenant)
    report_wrong = blocking(feedback.report_wrong)
    apply_setting = blocking(feedback.apply_setting)
    labelled_pairs = blocking(feedback.labelled_pairs)
    wrong_hit_estimate = blocking(feedback.wrong_hit_estimate)
    hit_rate = blocking(tending.hit_rate)
    load_models = blocking(tending.load_models)
    flush = blocking(tending.flush)
    sweep = blocking(tending.sweep)
    close = blocking(tending.close)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()


class AsyncSemanticCache(_Opened):
    """`SemanticCache`, awaited. Only its constructor blocks, so make it at start-up."""

    store = awaitable(by_vector.store)
    lookup = awaitable(by_vector.lookup)
    get = awaitable(reading.get)
    get_many = awaitable(reading.get_many)
    explain = awaitable(reading.explain)
    put = awaitable(filling.put)
    ask = awaitable(filling.ask)
    warm = awaitable(filling.warm)
    invalidate_source = awaitable(purging.invalidate_source)
    invalidate_sources = awaitable(purging.invalidate_sources)
    sync_sources = awaitable(purging.sync_sources)
    invalidate_scope = awaitable(purging.invalidate_scope)
    invalidate_tenant = awaitable(purging.invalidate_tenant)
    invalidate_prompt_version = awaitable(purging.invalidate_prompt_version)
    invalidate_entry = awaitable(purging.invalidate_entry)
    invalidate_all = awaitable(purging.invalidate_all)
    erase_tenant = awaitable(purging.erase_tenant)
    report_wrong = awaitable(feedback.report_wrong)
    apply_setting = awaitable(feedback.apply_setting)
    labelled_pairs = awaitable(feedback.labelled_pairs)
    wrong_hit_estimate = awaitable(feedback.wrong_hit_estimate)
    hit_rate = awaitable(tending.hit_rate)
    load_models = awaitable(tending.load_models)
    flush = awaitable(tending.flush)
    sweep = awaitable(tending.sweep)
    close = awaitable(tending.close)

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *_: object) -> None:
        await self.close()
