"""Every table, as a SQLAlchemy model. askonce builds its statements from these, and so can you.

A test checks that the migrations create exactly these tables. The tenant comes first in the key of
every table that grows with the cache, so that Citus can shard it by tenant.
"""

from datetime import datetime
from typing import Annotated, Any
from uuid import UUID

from pgvector.sqlalchemy import VECTOR
from sqlalchemy import (
    BigInteger,
    CheckConstraint,
    Computed,
    DateTime,
    Double,
    ForeignKeyConstraint,
    Identity,
    Index,
    MetaData,
    Text,
    func,
    text,
)
from sqlalchemy.dialects.postgresql import ARRAY, BIT, JSONB
from sqlalchemy.dialects.postgresql.base import PGDialect
from sqlalchemy.orm import DeclarativeBase, Mapped, mapped_column
from sqlalchemy.types import UserDefinedType

from askonce.vectors import SKETCH_BITS

SCHEMA = "askonce"

Name = Annotated[str, mapped_column(Text(collation="C"))]  # compared byte by byte, which is faster
KeyName = Annotated[str, mapped_column(Text(collation="C"), primary_key=True)]
KeyText = Annotated[str, mapped_column(primary_key=True)]
KeyHash = Annotated[UUID, mapped_column(primary_key=True)]
KeyNumber = Annotated[int, mapped_column(primary_key=True, autoincrement=False)]
Now = Annotated[datetime, mapped_column(server_default=func.now())]
StoredCost = Annotated[dict[str, Any], mapped_column(JSONB)]  # the fields of an `askonce.Cost`
ThisInstant = Annotated[datetime, mapped_column(server_default=func.clock_timestamp())]


class TransactionId(UserDefinedType[str]):
    cache_ok = True

    def get_col_spec(self, **_: Any) -> str:
        return "xid8"


PGDialect.ischema_names.setdefault("xid8", TransactionId)  # lets Alembic read the column back
ThisTransaction = Annotated[
    str, mapped_column(TransactionId, server_default=func.pg_current_xact_id())
]


class Model(DeclarativeBase):
    metadata = MetaData(schema=SCHEMA)
    type_annotation_map = {  # noqa: RUF012
        str: Text,
        int: BigInteger,
        float: Double,
        datetime: DateTime(timezone=True),
    }


def is_ours(name: str | None, kind: str, _parents: object) -> bool:
    """Keeps Alembic's autogenerate away from the host application's schemas."""
    return kind != "schema" or name == SCHEMA


def _search_only(name: str, first: str, *more: str) -> Index:
    """An index that the planner cannot pick unless a statement searches its first column."""
    return Index(name, first, *more, postgresql_where=text(f"{first} IS NOT NULL"))


def _by_member(name: str, array: str, **options: Any) -> Index:
    """An index that finds the rows whose array holds a given value."""
    return Index(
        name, array, postgresql_using="gin", postgresql_with={"fastupdate": "off"}, **options
    )


def _deleted_with_entry() -> ForeignKeyConstraint:
    return ForeignKeyConstraint(
        ["tenant", "scope_key", "entry_id"],
        ["entries.tenant", "entries.scope_key", "entries.id"],
        ondelete="CASCADE",
    )


class Entry(Model):
    """A question and its answer."""

    __tablename__ = "entries"
    __table_args__ = (
        _search_only("entries_by_question", "question_key", "id"),
        _search_only("entries_by_expiry", "expires_at"),
        _search_only("entries_by_context_free_key", "context_free_key"),
        _by_member("entries_by_dependency", "sources", postgresql_where=text("kind <> 'semantic'")),
    )

    tenant: Mapped[KeyName]
    scope_key: Mapped[KeyHash]  # hashes the namespace, scope, context, embedder and dimensions
    id: Mapped[KeyNumber]  # rises in commit order within a scope_key
    expires_at: Mapped[datetime | None]  # NULL if it was stored under a caller's clock
    stored_at: Mapped[datetime]
    used_at: Mapped[datetime]
    hits: Mapped[int] = mapped_column(server_default="0")
    size: Mapped[int]  # bytes that count against the budget
    ttl_s: Mapped[float]
    clock_stored_at: Mapped[float | None]
    clock_id: Mapped[UUID | None]  # the only cache object that may sweep it by that clock
    question_key: Mapped[UUID]  # finds a repeated question without embedding it
    sketch: Mapped[str | None] = mapped_column(BIT(SKETCH_BITS))
    embedding: Mapped[Any] = mapped_column(VECTOR, nullable=True)  # NULL if too long to embed
    answer: Mapped[str]
    question: Mapped[str]
    sources: Mapped[list[str]] = mapped_column(ARRAY(Text))  # a copy, to spare hits a join
    metadata_: Mapped[dict[str, Any] | None] = mapped_column("metadata", JSONB)
    tokens: Mapped[int]  # what generating it cost
    seconds: Mapped[float]
    namespace: Mapped[Name]
    language: Mapped[str]
    prompt_version: Mapped[str]
    context_hash: Mapped[UUID | None]
    embedder: Mapped[str]
    dimensions: Mapped[int]
    nearest_id: Mapped[int | None]  # the near miss that was turned down before it was generated
    nearest_similarity: Mapped[float | None]
    nearest_reason: Mapped[str | None]
    # "retrieval" and "answer" rows belong to those caches' similarity tier. They have no answer:
    # their metadata points at a value, and their sources name what that value depends on.
    kind: Mapped[str] = mapped_column(server_default="semantic")
    context_free_key: Mapped[
        UUID | None
    ]  # what question_key would be with no context, if it has one
    cost: Mapped[StoredCost | None]


class Source(Model):
    """A document that answers cite. Deleting the row purges them."""

    __tablename__ = "sources"
    __table_args__ = (
        _search_only("sources_by_creation", "created_by"),
        Index(
            "sources_with_a_hash",
            *("source_id", "namespace"),
            postgresql_where=text("content_hash IS NOT NULL"),
        ),
    )

    tenant: Mapped[KeyName]
    namespace: Mapped[KeyName]
    source_id: Mapped[KeyName]
    content_hash: Mapped[str | None]  # as of the last sync
    removed_at: Mapped[datetime | None]  # when a sync left it out
    hash_outdated: Mapped[bool] = mapped_column(server_default="false")  # purged since that sync
    old_hashes: Mapped[list[str]] = mapped_column(ARRAY(Text), server_default="{}")  # the last few
    created_by: Mapped[ThisTransaction]


class EntrySource(Model):
    __tablename__ = "entry_sources"
    __table_args__ = (
        _deleted_with_entry(),
        ForeignKeyConstraint(
            ["tenant", "namespace", "source_id"],
            ["sources.tenant", "sources.namespace", "sources.source_id"],
            name="entry_sources_source",
            ondelete="CASCADE",
        ),
        _search_only("entry_sources_by_source", "source_id", "namespace", "tenant"),
    )

    tenant: Mapped[KeyName]
    scope_key: Mapped[KeyHash]
    entry_id: Mapped[KeyNumber]
    namespace: Mapped[Name]
    source_id: Mapped[KeyName]


class Paraphrase(Model):
    """A wording that was served an entry's answer. It has no vector to be matched on."""

    __tablename__ = "paraphrases"
    __table_args__ = (
        _deleted_with_entry(),
        _search_only("paraphrases_by_verdict", "verdict_key", "entry_id"),
    )

    tenant: Mapped[KeyName]
    scope_key: Mapped[KeyHash]
    entry_id: Mapped[KeyNumber]
    verdict_key: Mapped[KeyHash]  # hashes the question key, the checks and their setting
    pair_key: Mapped[UUID]
    question: Mapped[str]
    similarity: Mapped[float]
    is_repeat: Mapped[bool] = mapped_column(server_default="false")  # only typed differently


class Sample(Model):
    """A would-be hit that was generated afresh, to compare."""

    __tablename__ = "samples"
    __table_args__ = (_deleted_with_entry(),)

    tenant: Mapped[KeyName]
    scope_key: Mapped[KeyHash]
    entry_id: Mapped[KeyNumber]
    sampled_at: Mapped[datetime] = mapped_column(primary_key=True)
    reason: Mapped[str]  # why it would have hit
    question: Mapped[str]
    similarity: Mapped[float]
    fresh_answer: Mapped[str]
    agreed: Mapped[bool | None]  # NULL if the comparator failed


class Example(Model):
    """A question that a cache with a wrong-hit budget has learned from. It outlives its entry.

    It holds no answer. docs/learning.md explains groups, observations, votes and controls.
    """

    __tablename__ = "examples"
    __table_args__ = (
        Index("examples_by_version", "tenant", "scope_key", "version"),
        _search_only("examples_by_expiry", "expires_at"),
    )

    tenant: Mapped[KeyName]
    scope_key: Mapped[KeyHash]
    id: Mapped[KeyNumber]  # its entry's
    version: Mapped[int]  # rises in commit order within a scope_key, also when its group changes
    group_id: Mapped[int]
    expected_group: Mapped[int | None]  # its likeliest group, if that had no live answer
    used_at: Mapped[datetime]  # when it was learned
    expires_at: Mapped[datetime]
    size: Mapped[int]  # bytes that count against the examples' own size budget
    namespace: Mapped[Name]
    language: Mapped[str]
    prompt_version: Mapped[str]
    question_key: Mapped[UUID]
    question: Mapped[str]
    sources: Mapped[list[str]] = mapped_column(ARRAY(Text))
    ttl_s: Mapped[float]
    answer_hash: Mapped[int]
    sketch: Mapped[str] = mapped_column(BIT(SKETCH_BITS))
    embedding: Mapped[Any] = mapped_column(VECTOR)
    # Its observation, if it has one. `OBSERVATION` in semantic/learning/risk.py explains these.
    features: Mapped[list[float] | None] = mapped_column(ARRAY(Double))
    score: Mapped[float | None]
    requests: Mapped[float | None]
    first_vote: Mapped[bool | None]
    agreed: Mapped[int | None]
    differed: Mapped[int | None]
    control: Mapped[bool | None]
    # The scope's policy at the time, for the `learning` view.
    risk_limit: Mapped[float | None]
    false_differ: Mapped[float | None]
    false_agree: Mapped[float | None]


class WrongPair(Model):
    """Two questions that were reported as different. It outlives their entries."""

    __tablename__ = "wrong_pairs"
    __table_args__ = (_search_only("wrong_pairs_by_time", "namespace", "tenant", "reported_at"),)

    tenant: Mapped[KeyName]
    pair_key: Mapped[KeyHash]  # ignores letter case, so different pairs can share it
    namespace: Mapped[Name]
    language: Mapped[str]
    question: Mapped[str]
    matched_question: Mapped[str]
    reported_at: Mapped[Now] = mapped_column(primary_key=True)


class DistinctTerms(Model):
    """The terms that are never interchangeable in a tenant, such as the names of its plans."""

    __tablename__ = "distinct_terms"

    tenant: Mapped[KeyName]
    namespace: Mapped[KeyName]
    terms: Mapped[list[str]] = mapped_column(ARRAY(Text))
    terms_hash: Mapped[int] = mapped_column(  # tells a process that its copy is outdated
        Computed("hash_array_extended(terms, (0)::bigint)", persisted=True)
    )


class Setting(Model):
    """A calibrated threshold and cutoff. An empty language and prompt version mean any."""

    __tablename__ = "settings"
    __table_args__ = (
        CheckConstraint("threshold BETWEEN -1 AND 1", name="settings_threshold_check"),
        CheckConstraint("cutoff BETWEEN 0 AND 1", name="settings_cutoff_check"),
    )

    tenant: Mapped[KeyName]
    namespace: Mapped[KeyName]
    language: Mapped[KeyText]
    prompt_version: Mapped[KeyText]
    matcher: Mapped[KeyText]  # the embedder and check whose scales these numbers are on
    threshold: Mapped[float]
    cutoff: Mapped[float]
    applied_at: Mapped[Now]


class Counter(Model):
    """Calls in one hour, summed over all instances."""

    __tablename__ = "counters"
    __table_args__ = (Index("counters_by_hour", "hour"),)

    tenant: Mapped[KeyName]
    namespace: Mapped[KeyName]
    hour: Mapped[datetime] = mapped_column(primary_key=True)
    cache: Mapped[KeyText]
    language: Mapped[KeyText]
    prompt_version: Mapped[KeyText]
    outcome: Mapped[KeyText]  # hit, miss, stored, skipped, sample, compared or spent
    reason: Mapped[KeyText]
    calls: Mapped[int]
    tokens_saved: Mapped[int]
    seconds_saved: Mapped[float]
    # For hits, what their answers had cost. For "spent", what audits or the judge cost.
    model: Mapped[KeyText] = mapped_column(server_default="")  # empty if no cost was recorded
    input_tokens: Mapped[int] = mapped_column(server_default="0")
    output_tokens: Mapped[int] = mapped_column(server_default="0")
    cached_tokens: Mapped[int] = mapped_column(server_default="0")


class Price(Model):
    """What a model charges, in dollars for a million tokens of each kind."""

    __tablename__ = "prices"

    namespace: Mapped[KeyName]
    model: Mapped[KeyText]
    input: Mapped[float]
    output: Mapped[float]
    cached: Mapped[float]  # for input that the provider reads from its prompt cache
    is_own: Mapped[bool] = mapped_column(server_default="true")  # an operator's, not a list price


class Mark(Model):
    """The latest purge under a hashed key, which refuses answers that were on their way."""

    __tablename__ = "marks"

    key: Mapped[KeyNumber]
    marked_by: Mapped[ThisTransaction]
    marked_at: Mapped[ThisInstant]
    seen_at: Mapped[datetime | None]  # by a sweep, so its purge had committed by then


class Purge(Model):
    """Who purged what, and when. Processes follow it to keep their own copies fresh."""

    __tablename__ = "purges"
    __table_args__ = (
        Index("purges_by_time", "purged_at"),
        Index("purges_by_transaction", "purged_by"),
    )

    id: Mapped[int] = mapped_column(Identity(always=True), primary_key=True)
    purged_at: Mapped[ThisInstant]
    namespace: Mapped[Name]
    tenant: Mapped[str | None] = mapped_column(Text(collation="C"))
    kind: Mapped[str]
    target: Mapped[str | None]
    entries: Mapped[int]
    role: Mapped[str] = mapped_column(server_default=text("SESSION_USER"))
    application: Mapped[str] = mapped_column(
        server_default=text("current_setting('application_name'::text)")
    )
    purged_by: Mapped[ThisTransaction]


class Refresh(Model):
    """A recent `refresh=True`, which refuses the older answers that are still on their way."""

    __tablename__ = "refreshes"

    tenant: Mapped[KeyName]
    scope_key: Mapped[KeyHash]
    announced_at: Mapped[ThisInstant] = mapped_column(primary_key=True)
    namespace: Mapped[Name]
    question_key: Mapped[UUID]
    question: Mapped[str]
    sketch: Mapped[str | None] = mapped_column(BIT(SKETCH_BITS))
    missed_at: Mapped[datetime]  # when its `get` ran


class Replacement(Model):
    """Values of the three caches that were just replaced. Processes drop their copies of them."""

    __tablename__ = "replacements"
    __table_args__ = (Index("replacements_by_transaction", "replaced_by"),)

    id: Mapped[int] = mapped_column(Identity(always=True), primary_key=True)
    namespace: Mapped[Name]
    tenant: Mapped[Name]
    cache: Mapped[str]
    hashes: Mapped[list[str] | None] = mapped_column(ARRAY(Text))  # NULL stands for all of them
    replaced_at: Mapped[ThisInstant]
    replaced_by: Mapped[ThisTransaction]


class Revision(Model):
    """Which releases can use the schema at a revision, by the newest revision that they know."""

    __tablename__ = "revisions"

    revision: Mapped[KeyText]
    oldest_usable_by: Mapped[str]


class Key(Model):
    """A key to `askonce serve`. A trigger lets only the table's owner add or change one.

    It is part of the set-up, so erasing its tenant leaves it in place.
    """

    __tablename__ = "keys"

    id: Mapped[KeyName]  # the start of the key, which is no secret
    hash: Mapped[bytes] = mapped_column(unique=True)
    namespace: Mapped[Name]
    only_tenant: Mapped[Name | None]  # NULL stands for all of them
    permissions: Mapped[list[str]] = mapped_column(ARRAY(Text))
    label: Mapped[str | None]
    created_at: Mapped[Now]
    revoked_at: Mapped[datetime | None]


class ServerSecret(Model):
    """What the copies of `askonce serve` seal tokens and logins with. Alone, it opens no door."""

    __tablename__ = "server_secrets"

    name: Mapped[KeyText]
    secret: Mapped[str]


class Lease(Model):
    """The right to generate one answer, or to sweep, for a while."""

    __tablename__ = "leases"
    __table_args__ = ({"prefixes": ["UNLOGGED"]},)

    key: Mapped[KeyHash]
    holder: Mapped[UUID | None]  # NULL tells the others not to wait
    expires_at: Mapped[datetime]


class _Cached:
    tenant: Mapped[KeyName] = mapped_column(sort_order=-1)
    namespace: Mapped[KeyName] = mapped_column(sort_order=-1)
    expires_at: Mapped[datetime | None]  # NULL means never
    stored_at: Mapped[datetime]
    replaced_at: Mapped[datetime | None]  # when a put last changed its value
    used_at: Mapped[datetime]
    size: Mapped[int]  # bytes that count against the budget
    value: Mapped[bytes]  # as askonce.caches.values writes it
    cost: Mapped[StoredCost | None]
    seconds: Mapped[float | None]  # how long it took to make


class CachedEmbedding(_Cached, Model):
    __tablename__ = "embeddings"
    __table_args__ = (_search_only("embeddings_by_expiry", "expires_at"),)

    model_id: Mapped[KeyName]
    model_version: Mapped[KeyName]
    text_hash: Mapped[KeyName]


class CachedRetrieval(_Cached, Model):
    __tablename__ = "retrievals"
    __table_args__ = (
        _search_only("retrievals_by_expiry", "expires_at"),
        _by_member("retrievals_by_corpus", "corpus_ids"),
    )

    corpus_version: Mapped[KeyNumber]
    plan_hash: Mapped[KeyName]
    corpus_ids: Mapped[list[str]] = mapped_column(ARRAY(Text))  # an empty id means every corpus


class CachedAnswer(_Cached, Model):
    __tablename__ = "answers"
    __table_args__ = (
        _search_only("answers_by_expiry", "expires_at"),
        _by_member("answers_by_corpus", "corpus_ids"),
    )

    policy_version: Mapped[KeyName]
    corpus_version: Mapped[KeyNumber]
    plan_hash: Mapped[KeyName]
    corpus_ids: Mapped[list[str]] = mapped_column(ARRAY(Text))


class CorpusVersion(Model):
    """A corpus that has been bumped. One with no row is at its tenant's floor, or else at 0."""

    __tablename__ = "corpus_versions"

    tenant: Mapped[KeyName]
    namespace: Mapped[KeyName]
    corpus_id: Mapped[KeyName]
    version: Mapped[int]


class VersionFloor(Model):
    """Where an erased tenant's corpora start again, under a hash that does not name it."""

    __tablename__ = "version_floors"

    key: Mapped[KeyNumber]
    version: Mapped[int]


CACHES: dict[str, type[Entry | _Cached]] = {
    "semantic": Entry,
    "embedding": CachedEmbedding,
    "retrieval": CachedRetrieval,
    "answer": CachedAnswer,
}
"""The model that holds each cache's rows, by the cache's name in the counters."""
