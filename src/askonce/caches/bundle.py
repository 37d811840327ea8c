"""`Caches`: the three caches on one pool, with the corpus versions that key them."""

from typing import Self

from askonce.backend.backend import Backend
from askonce.caches import providers
from askonce.caches.answer import StoredAnswerCache
from askonce.caches.calling import perform
from askonce.caches.embedding import StoredEmbeddingCache
from askonce.caches.keys import ANSWER, EMBEDDING, RETRIEVAL, UNKNOWN_VERSION, CacheSpec, V, corpus
from askonce.caches.operations import Operations
from askonce.caches.retrieval import StoredRetrievalCache
from askonce.caches.settings import CacheSettings, Settings
from askonce.caches.stores.memory import MemoryStore
from askonce.caches.stores.noop import NoopStore
from askonce.caches.stores.postgres import PostgresStore, purge
from askonce.caches.stores.protocol import Store
from askonce.caches.stores.purge_feed import PurgeFeed
from askonce.caches.stores.similar import Similarity, SimilarPlans
from askonce.caches.stores.tiered import TieredStore
from askonce.caches.values import Context, tenant_of
from askonce.db.statement import Statement
from askonce.errors import UnavailableError
from askonce.runtime.steps import Steps, run
from askonce.validation import checked_flag, checked_name, checked_number

_VERSION = Statement("SELECT askonce.corpus_version({namespace:text}, {tenant:text}, {id:text})")
_BUMP = Statement("SELECT askonce.bump_corpus({namespace:text}, {tenant:text}, {id:text})")
_ERASE = Statement("SELECT askonce.erase_tenant({namespace:text}, {tenant:text})")


class Caches:
    """The embedding, retrieval and answer caches. Safe across tasks, threads and fork."""

    embedding: StoredEmbeddingCache
    retrieval: StoredRetrievalCache
    answer: StoredAnswerCache

    def __init__(
        self,
        url: str | None = None,
        namespace: str = "default",
        *,
        settings: Settings = Settings(),  # noqa: B008  (frozen)
        tiered: bool = True,
        l0_memory_mb: float = 64,
        similarity: Similarity = Similarity(),  # noqa: B008  (frozen)
        timeout_s: float = 2.0,
        max_connections: int = 10,
    ) -> None:
        """Connect and check the schema. This blocks, so make it at start-up.

        url: defaults to $ASKONCE_DATABASE_URL, then to the local Postgres.
        namespace: keeps applications that share a database apart.
        settings: each cache's provider, size and TTL.
        tiered: whether the caches in Postgres also have L0 and L2.
        l0_memory_mb: this process's memory for each cache's L0.
        similarity: how L2 matches. Its models load with the first `query=`.
        timeout_s: how long a request waits for the database, the embedder or the verifier.
        """
        if not isinstance(settings, Settings):
            raise ValueError("settings must be a Settings, as from Settings.from_yaml(path)")
        if not isinstance(similarity, Similarity):
            raise ValueError("similarity must be a Similarity(threshold=..., embedder=...)")
        self._tiered = checked_flag("tiered", tiered)
        self._l0_memory_mb = checked_number("l0_memory_mb", l0_memory_mb, 0, 1e9)
        backend = Backend(url, namespace, timeout_s=timeout_s, max_connections=max_connections)
        try:
            self._similar = SimilarPlans(backend, similarity)
        except ValueError:
            run(backend.close())
            raise
        self._backend = backend
        self._lease = PurgeFeed(backend)
        self._in_memory: list[MemoryStore] = []
        embedding = self._open(EMBEDDING, settings.embedding)
        retrieval = self._open(RETRIEVAL, settings.retrieval)
        answer = self._open(ANSWER, settings.answer)
        if {settings.retrieval.provider, settings.answer.provider} != {"postgres"}:
            retrieval.partners.append(answer.store)
        self.embedding = providers.cache_for(embedding)
        self.retrieval = providers.cache_for(retrieval)
        self.answer = providers.cache_for(answer)
        backend.background.when_dropped(self, backend.close)
        backend.wake()

    async def corpus_version(self, ctx: Context, *, corpus_id: str) -> int:
        """The corpus's version. Read it before the corpus itself.

        If the database is down it is UNKNOWN_VERSION, under which every call misses or skips.
        """
        values = {"tenant": tenant_of(ctx), "id": checked_name("corpus_id", corpus_id)}
        database, namespace = self._backend.database, self._backend.namespace
        try:
            rows = await perform(
                database.query(_VERSION, namespace=namespace, **values), "corpus_version"
            )
        except UnavailableError:
            return UNKNOWN_VERSION
        return int(rows[0][0])

    async def bump_corpus(self, ctx: Context, *, corpus_id: str, connection: object = None) -> int:
        """Raise the corpus's version and invalidate it, in one transaction. Returns the version.

        With `connection=` (psycopg or SQLAlchemy), that transaction is the application's.
        """
        tenant, id = tenant_of(ctx), checked_name("corpus_id", corpus_id)
        return await perform(self._bump(tenant, id, connection), "bump_corpus")

    async def erase_tenant(self, ctx: Context, *, connection: object = None) -> None:
        """Remove the tenant from every tier, and from every other table of the namespace."""
        tenant = tenant_of(ctx)
        for store in self._in_memory:
            store.erase(tenant)
        await perform(purge(self._backend, _ERASE, connection, tenant=tenant), "erase_tenant")

    def hit_rates(self) -> dict[str, float]:
        """This object's hits as a share of its lookups so far, for each cache."""
        hit_rate = self._backend.counters.hit_rate
        return {kind.name: hit_rate(kind.name) for kind in (EMBEDDING, RETRIEVAL, ANSWER)}

    async def load_models(self) -> None:
        """Download and open L2's models now, so that the first queries do not wait for them."""
        await perform(self._similar.load_models(), "load_models")

    async def flush(self) -> None:
        """Write the counts and uses that would otherwise follow within seconds."""
        await perform(self._backend.flush(), "flush")

    async def sweep(self) -> int:
        """Remove expired and over-budget rows now, and return how many. It also runs unasked."""
        return await perform(self._backend.sweep(), "sweep")

    async def close(self) -> None:
        await perform(self._backend.close(), "close")

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *_: object) -> None:
        await self.close()

    def _bump(self, tenant: str, id: str, connection: object) -> Steps[int]:
        for store in self._in_memory:
            yield from store.purge(tenant, corpus(id), connection)
        return (yield from purge(self._backend, _BUMP, connection, tenant=tenant, id=id))

    def _open(self, kind: CacheSpec[V], settings: CacheSettings) -> Operations[V]:
        store: Store
        similar = None
        if settings.provider == "noop":
            store = NoopStore()
        elif settings.provider == "memory":
            self._in_memory.append(store := MemoryStore(settings.max_memory_mb))
        elif self._tiered:
            store = TieredStore(
                self._backend, kind, settings.max_memory_mb, self._lease, self._l0_memory_mb
            )
            similar = self._similar
        else:
            store = PostgresStore(self._backend, kind, settings.max_memory_mb)
        return Operations(kind, store, settings.ttl_seconds, self._backend, similar, owner=self)
