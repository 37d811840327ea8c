"""The guards that keep answers fresh, how to remove each, and a workload that then breaks a rule.

`test_history.py` removes one at a time, to show that the checker would notice.
"""

from dataclasses import dataclass, replace
from functools import partial
from pkgutil import resolve_name

from askonce.caches.stores.purge_feed import PurgeFeed
from tests.consistency import semantic, three_caches
from tests.consistency.workload import EVERYTHING, cached_purge, page_edit, semantic_purge


@dataclass(frozen=True)
class Guard:
    """Removing it edits a SQL function, or else sets an attribute in each client process."""

    rule: str  # the one that breaks without it
    workload: object
    sql: tuple | None = None  # the function, some of its text, and what to put there instead
    python: tuple | None = None  # the module or class, its attribute, and the new value
    slow_writes: bool = False  # for a race that is otherwise too short to be met soon

    def remove_from_database(self, execute):
        if self.slow_writes:
            execute("ALTER TABLE askonce.entries ADD CHECK (pg_sleep(0.01) IS NOT NULL)")
        if self.sql:
            function, old, new = self.sql
            [(text,)] = execute(f"SELECT pg_get_functiondef('askonce.{function}'::regproc)")
            assert old in text, "the guard has been rewritten, so update its entry in this file"
            execute(text.replace(old, new))

    def remove_from_process(self):
        if self.python:
            owner, name, value = self.python
            assert hasattr(resolve_name(owner), name)
            setattr(resolve_name(owner), name, value)


def _focused(operations, **changes):
    """Two processes that all work on one topic of one scope, so that they often collide."""
    narrow = {
        "scopes": EVERYTHING.scopes[:1],
        "contexts": [None],
        "topics": EVERYTHING.topics[:1],
        "caches": ["answer"],
        "generation_s": {0: 1, 0.03: 1},
        "ttl_s": {300: 1},
        "share_with_many_sources": 0,
        "processes": 2,
    }
    return replace(EVERYTHING, operations=operations, **narrow | changes)


def _missing_often(operations, **changes):
    """With this many topics, most purges find an answer on its way."""
    topics = [f"item{n} item{n}" for n in range(20)]  # no two of these match under `WORDS`
    return _focused(operations, topics=topics, **changes)


def _reading_l0(change):
    return _focused(
        {three_caches.get_then_put: 100, change: 1}, topics=list("abcde"), generation_s={0: 1}
    )


def _nothing(*_):
    return None


def _no_questions(_lookup):
    yield from ()
    return []


def _renew_for_ten_seconds(feed, renew=PurgeFeed.renew):
    snapshot = yield from renew(feed)
    feed.valid_until = feed.renew_at = feed.valid_until + 10
    return snapshot


_BY_SOURCE = semantic_purge("of a source")
_OPEN_PURGE = semantic_purge("of a source, in a transaction")
_REFRESHING = _focused({semantic.get_then_put: 4, semantic.refresh: 1})
_FEED = "askonce.caches.stores.purge_feed"
_FORGET_MISSES = ("askonce.backend.recent_misses:RecentMisses", "take", _nothing)
_many_sources = partial(_missing_often, share_with_many_sources=1)

GUARDS = {
    "a purge refuses the answers on their way": Guard(
        "stale source",
        _missing_often({semantic.ask: 4, _BY_SOURCE: 1}),
        sql=("refusal", "THEN 'purged_since_miss'", "THEN NULL"),
    ),
    "a refresh replaces paraphrases": Guard(
        "stale refresh",
        _REFRESHING,
        python=("askonce.semantic.put", "outdated_questions", _no_questions),
    ),
    "a refresh refuses slow misses": Guard(
        "stale refresh", _REFRESHING, sql=("store", "RETURN 'refreshed_since_miss'", "NULL")
    ),
    "store remembers the miss of lookup": Guard(
        "stale source",
        _missing_often({semantic.lookup_then_store: 4, _BY_SOURCE: 1}),
        python=_FORGET_MISSES,
    ),
    "a sync refuses old hashes": Guard(
        "stale hash",
        _missing_often({semantic.ask_the_lagging_index: 8, page_edit("of a hash, by sync"): 1}),
        sql=("store", "given.hash <> content_hash", "false"),
    ),
    "invalidate_source outdates the synced hash": Guard(
        "stale hash",
        _missing_often(
            {
                semantic.ask_the_lagging_index: 24,
                page_edit("of a hash, by sync"): 1,
                page_edit("of a hash, by invalidate_source"): 2,
            }
        ),
        sql=("purge_sources", "SET hash_outdated = true", "SET hash_outdated = false"),
    ),
    "a DELETE covers the sources that have no row": Guard(
        "stale source",
        _missing_often({semantic.ask: 1, semantic_purge("by DELETE"): 1}),
        sql=("sources_deleting", "PERFORM askonce.purge_unseen_sources", "PERFORM "),
    ),
    "a write with many sources tests their locks": Guard(
        "stale source",
        _many_sources({semantic.ask: 4, _OPEN_PURGE: 1}),
        sql=("refusal", "IF NOT all_free", "IF false"),
    ),
    "a purge waits for the writes with many sources": Guard(
        "stale source",
        _many_sources({semantic.ask: 6, _BY_SOURCE: 1}, generation_s={0: 1}),
        sql=("shut_out", "pg_advisory_xact_lock(askonce.large_writes_key())", "NULL"),
        slow_writes=True,
    ),
    "put in the three caches remembers the miss of get": Guard(
        "stale corpus",
        _missing_often({three_caches.get_then_put: 8, cached_purge("of a corpus"): 1}),
        python=_FORGET_MISSES,
    ),
    "a purge refuses what get_or_compute is computing": Guard(
        "stale corpus",
        _missing_often({three_caches.get_or_compute: 8, cached_purge("of a corpus"): 1}),
        sql=("admit_cached", "refusal(keys, missed, missed_at)", "refusal(keys, NULL, NULL)"),
    ),
    "a replacement reaches L0": Guard(
        "stale replacement",
        _reading_l0(three_caches.replace),
        sql=("log_replaced", "hashes IS DISTINCT FROM '{}'", "false"),
    ),
    "L0 is only trusted under a lease": Guard(
        "stale corpus",
        _reading_l0(cached_purge("of a corpus, in SQL")),
        python=(f"{_FEED}:PurgeFeed", "renew", _renew_for_ten_seconds),
    ),
    "erase_tenant waits for every L0": Guard(
        "stale erasure",
        _reading_l0(semantic_purge("by erasing")),
        python=("askonce.backend.purges", "_CLOCK_DRIFT", 0),
    ),
    "a tenant's purge removes its answers": Guard(
        "stale tenant",
        _reading_l0(semantic_purge("of a tenant")),
        sql=("purge_scope", "IF language IS NULL AND prompt_version IS NULL", "IF false"),
    ),
    "a tenant's purge reaches L0": Guard(
        "stale tenant",
        _reading_l0(semantic_purge("of a tenant")),
        python=(_FEED, "_CACHES_BY_PURGE", {}),
    ),
}

DURABLE_REFRESH = Guard(
    "stale refresh",
    _missing_often({semantic.get_then_put: 4, semantic.refresh: 1}, generation_s={0: 1}),
    sql=("commit_durably", "BEGIN", "BEGIN SET LOCAL synchronous_commit = off; RETURN;"),
)
"""This one only matters in a crash."""
