"""`Caches`: the three caches on one set of connections, with the corpus versions that key them.

Its constructor picks a store for each cache, by the *provider* in its settings. The functions
before the class become the methods of `Caches` and `BlockingCaches`.
"""

from typing import Self

from sqlalchemy import Text

from askonce.backend.backend import Backend
from askonce.backend.purges import BUMP_CORPUS, ERASE_TENANT, run_purge
from askonce.caches.answer import StoredAnswerCache, TieredAnswerCache
from askonce.caches.embedding import StoredEmbeddingCache
from askonce.caches.keys import ANSWER, EMBEDDING, RETRIEVAL, UNKNOWN_VERSION, CacheSpec, Dependency
from askonce.caches.operations import Operations
from askonce.caches.retrieval import StoredRetrievalCache, TieredRetrievalCache
from askonce.caches.settings import CacheSettings, Settings
from askonce.caches.stores.memory import MemoryStore
from askonce.caches.stores.postgres import PostgresStore
from askonce.caches.stores.protocol import NoopStore, Store
from askonce.caches.stores.purge_feed import PurgeFeed
from askonce.caches.stores.similar import Similarity, SimilarPlans
from askonce.caches.stores.tiered import TieredStore
from askonce.caches.values import Context, V, tenant_of
from askonce.db.statement import Statement
from askonce.db.url import Url
from askonce.errors import UnavailableError
from askonce.runtime.methods import awaitable
from askonce.runtime.steps import Steps, done, run
from askonce.validation import checked_flag, checked_name, checked_number

_VERSION = Statement.calling("corpus_version", namespace=Text, tenant=Text, corpus_id=Text)


def corpus_version(caches: "Caches", ctx: Context, *, corpus_id: str) -> Steps[int]:
    """The corpus's version. Read it before the corpus itself.

    If the database is down it is UNKNOWN_VERSION, under which every call misses or skips.
    """
    backend, tenant, id = caches._backend, tenant_of(ctx), checked_name("corpus_id", corpus_id)
    try:
        [(version,)] = yield from backend.database.query(
            _VERSION, namespace=backend.namespace, tenant=tenant, corpus_id=id
        )
    except UnavailableError:
        return UNKNOWN_VERSION
    return int(version)


def bump_corpus(
    caches: "Caches", ctx: Context, *, corpus_id: str, connection: object = None
) -> Steps[int]:
    """Raise the corpus's version and invalidate it, in one transaction. Returns the version.

    With `connection=` (psycopg or SQLAlchemy), that transaction is the application's.
    """
    tenant, id = tenant_of(ctx), checked_name("corpus_id", corpus_id)
    for store in caches._in_memory:
        yield from store.purge(tenant, Dependency("corpus", (id,)), connection)
    return (yield from run_purge(caches._backend, BUMP_CORPUS, connection, tenant=tenant, name=id))


def erase_tenant(caches: "Caches", ctx: Context, *, connection: object = None) -> Steps[None]:
    """Remove the tenant from every tier, and from every other table of the namespace."""
    tenant = tenant_of(ctx)
    for store in caches._in_memory:
        store.erase(tenant)
    yield from run_purge(caches._backend, ERASE_TENANT, connection, tenant=tenant, dry_run=False)


def load_models(caches: "Caches") -> Steps[None]:
    """Download and open L2's models now, so that the first queries do not wait for them."""
    return caches._similar.load_models() if caches._similar else done(None)


def flush(caches: "Caches") -> Steps[None]:
    """Write the counts and uses that would otherwise follow within seconds."""
    return caches._backend.flush()


def sweep(caches: "Caches") -> Steps[int]:
    """Remove expired and over-budget rows now, and return how many. A timer does it too."""
    return caches._backend.sweep()


def close(caches: "Caches") -> Steps[None]:
    """Flush, and close the connections."""
    return caches._backend.close()


class Caches:
    """The embedding, retrieval and answer caches. Safe across tasks, threads and fork."""

    def __init__(
        self,
        url: Url | None = None,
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

        url: defaults to $ASKONCE_DATABASE_URL, then to the local Postgres. It may be a function,
            which is called for each new connection.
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
            self._similar = SimilarPlans(backend, similarity) if tiered else None
        except ValueError:
            run(backend.close())
            raise
        self._backend = backend
        self._feed = PurgeFeed(backend)
        self._in_memory: list[MemoryStore] = []
        embedding = self._open(EMBEDDING, settings.embedding)
        retrieval = self._open(RETRIEVAL, settings.retrieval)
        answer = self._open(ANSWER, settings.answer)
        # In Postgres, one purge of a corpus covers both tables. Otherwise it takes two.
        if {settings.retrieval.provider, settings.answer.provider} != {"postgres"}:
            retrieval.purged_together.append(answer.store)
        self.embedding = StoredEmbeddingCache(embedding)
        self.retrieval = (TieredRetrievalCache if tiered else StoredRetrievalCache)(retrieval)
        self.answer = (TieredAnswerCache if tiered else StoredAnswerCache)(answer)
        backend.background.when_dropped(self, backend.close)
        backend.background.start_timer()

    @property
    def _engine(self) -> "Caches":
        """What `awaitable` passes to the functions above."""
        return self

    corpus_version = awaitable(corpus_version)
    bump_corpus = awaitable(bump_corpus)
    erase_tenant = awaitable(erase_tenant)
    load_models = awaitable(load_models)
    flush = awaitable(flush)
    sweep = awaitable(sweep)
    close = awaitable(close)

    def hit_rates(self) -> dict[str, float]:
        """This object's hits as a share of its lookups so far, for each cache."""
        hit_rate = self._backend.counters.hit_rate
        return {spec.name: hit_rate(spec.name) for spec in (EMBEDDING, RETRIEVAL, ANSWER)}

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *_: object) -> None:
        await self.close()

    def _open(self, spec: CacheSpec[V], settings: CacheSettings) -> Operations[V]:
        store: Store
        similar = None
        if settings.provider == "noop":
            store = NoopStore()
        elif settings.provider == "memory":
            self._in_memory.append(store := MemoryStore(settings.max_memory_mb))
        elif self._tiered:
            store = TieredStore(
                self._backend, spec, settings.max_memory_mb, self._feed, self._l0_memory_mb
            )
            similar = self._similar
        else:
            store = PostgresStore(self._backend, spec, settings.max_memory_mb)
        return Operations(spec, store, settings.ttl_seconds, self._backend, similar, owner=self)
