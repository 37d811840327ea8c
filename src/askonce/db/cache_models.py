"""The tables of the embedding, retrieval and answer caches, as SQLAlchemy models."""

from datetime import datetime

from sqlalchemy import Index, Text, text
from sqlalchemy.dialects.postgresql import ARRAY
from sqlalchemy.orm import Mapped, mapped_column

from askonce.db.models import KeyName, KeyNumber, Model


def _by_expiry(table: str) -> Index:
    return Index(
        f"{table}_by_expiry", "expires_at", postgresql_where=text("expires_at IS NOT NULL")
    )


def _by_corpus(table: str) -> Index:
    return Index(
        f"{table}_by_corpus",
        "corpus_ids",
        postgresql_using="gin",
        postgresql_with={"fastupdate": "off"},
    )


class _Cached:
    tenant: Mapped[KeyName] = mapped_column(sort_order=-1)
    namespace: Mapped[KeyName] = mapped_column(sort_order=-1)
    expires_at: Mapped[datetime | None]  # NULL means never
    stored_at: Mapped[datetime]
    used_at: Mapped[datetime]
    size: Mapped[int]  # bytes that count against the budget
    value: Mapped[bytes]  # as askonce.caches.formats writes it


class CachedEmbedding(_Cached, Model):
    __tablename__ = "embeddings"
    __table_args__ = (_by_expiry("embeddings"),)

    model_id: Mapped[KeyName]
    model_version: Mapped[KeyName]
    text_hash: Mapped[KeyName]


class CachedRetrieval(_Cached, Model):
    __tablename__ = "retrievals"
    __table_args__ = (_by_expiry("retrievals"), _by_corpus("retrievals"))

    corpus_version: Mapped[KeyNumber]
    plan_hash: Mapped[KeyName]
    corpus_ids: Mapped[list[str]] = mapped_column(ARRAY(Text))  # an empty id means every corpus


class CachedAnswer(_Cached, Model):
    __tablename__ = "answers"
    __table_args__ = (_by_expiry("answers"), _by_corpus("answers"))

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
