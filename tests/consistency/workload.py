"""Which operations the clients choose, how often, and over how many questions."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial

from askonce import make_scope
from tests.consistency import semantic, three_caches


@dataclass(frozen=True)
class Workload:
    """Each dict maps a choice to its weight."""

    operations: dict
    scopes: list
    contexts: list
    topics: list
    caches: list
    generation_s: dict
    ttl_s: dict
    share_with_many_sources: float
    processes: int
    learns: bool = False  # whether the cache has a wrong-hit budget
    open_cache: Callable | None = None  # makes a blocking stand-in for the semantic cache


def semantic_purge(how):
    return partial(semantic.purge, how=how)


def page_edit(how):
    return partial(semantic.edit_a_page, how=how)


def cached_purge(how):
    return partial(three_caches.purge, how=how)


EVERYTHING = Workload(
    operations={
        semantic.ask: 3_000,
        semantic.get_then_put: 1_400,
        semantic.lookup_then_store: 1_400,
        semantic.ask_the_lagging_index: 600,
        semantic.refresh: 60,
        semantic_purge("of a source"): 15,
        semantic_purge("of a source, in a transaction"): 15,
        semantic_purge("of sources in all tenants"): 2,
        semantic_purge("by DELETE"): 10,
        semantic_purge("by DELETE, in a transaction"): 10,
        semantic_purge("by sync"): 6,
        semantic_purge("of a scope"): 4,
        semantic_purge("of a prompt version"): 1,
        semantic_purge("of a tenant"): 2,
        semantic_purge("by erasing"): 1,
        page_edit("of a hash, by sync"): 6,
        page_edit("of a hash, by invalidate_source"): 6,
        three_caches.get_then_put: 9_000,
        three_caches.get_or_compute: 8_000,
        three_caches.replace: 100,
        cached_purge("of a corpus"): 8,
        cached_purge("of a corpus, in a transaction"): 10,
        cached_purge("of a corpus, in SQL"): 10,
        cached_purge("of a tenant, in SQL"): 2,
        cached_purge("of a policy"): 5,
        cached_purge("of a model"): 6,
        cached_purge("by erasing, through the three caches"): 1,
    },
    scopes=[
        make_scope(tenant, *rest)
        for tenant in ["acme", "globex", "initech"]
        for rest in [("en", "v1"), ("en", "v2"), ("de", "v1")]
    ],
    contexts=[None, "staff"],
    topics=["red apples", "hiking boots"],
    caches=["embedding", "retrieval", "answer"],
    generation_s={0: 200, 0.001: 100, 0.005: 100, 0.05: 100, 2: 1},  # the last outlasts a crash
    ttl_s={0.2: 1, 1: 1, 300: 18},
    share_with_many_sources=0.1,
    processes=4,
)

# Few scopes and no three caches, so that each scope sees enough misses to become generous.
LEARNING = replace(
    EVERYTHING,
    operations={
        operation: weight
        for operation, weight in EVERYTHING.operations.items()
        if getattr(operation, "func", operation).__module__ == semantic.__name__
    },
    scopes=[make_scope(tenant, "en", "v1") for tenant in ["acme", "globex"]],
    learns=True,
)
