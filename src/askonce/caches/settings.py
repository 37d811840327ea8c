"""The settings that `Caches` takes for each cache, in code or from YAML.

A *provider* names where a cache keeps its values. `Caches._open` turns it into a store.
"""

from collections.abc import Mapping
from dataclasses import dataclass, fields, replace
from os import PathLike
from pathlib import Path
from typing import Any, Self

from askonce.validation import checked_number

PROVIDERS = ("postgres", "memory", "noop")


@dataclass(frozen=True, kw_only=True)
class CacheSettings:
    """Past `max_memory_mb`, the least recently used values go. A TTL of 0 means no expiry."""

    provider: str = "postgres"
    max_memory_mb: float
    ttl_seconds: float

    def __post_init__(self) -> None:
        if self.provider not in PROVIDERS:
            advice = ". Postgres is the shared tier here: write postgres"
            raise ValueError(
                f"unknown provider {self.provider!r}: choose from {', '.join(PROVIDERS)}"
                + (advice if self.provider == "redis" else "")
            )
        checked_number("max_memory_mb", self.max_memory_mb, 0.001, 1e12)
        checked_number("ttl_seconds", self.ttl_seconds, 0)


@dataclass(frozen=True, kw_only=True)
class Settings:
    embedding: CacheSettings = CacheSettings(max_memory_mb=4096, ttl_seconds=0)
    retrieval: CacheSettings = CacheSettings(max_memory_mb=1024, ttl_seconds=3600)
    answer: CacheSettings = CacheSettings(max_memory_mb=512, ttl_seconds=900)

    @classmethod
    def from_yaml(cls, path: str | PathLike[str]) -> Self:
        """Read the `cache:` block of a YAML file. Its other blocks are the application's."""
        import yaml

        try:
            with Path(path).open("rb") as file:
                document = yaml.safe_load(file)
        except yaml.YAMLError as error:
            raise ValueError(f"{path} is not valid YAML: {error}") from None
        if not isinstance(document, Mapping) or "cache" not in document:
            raise ValueError(f"{path} has no top-level key 'cache'")
        return cls.from_dict(document["cache"])

    @classmethod
    def from_dict(cls, block: Mapping[str, Any] | None) -> Self:
        """Read what stands under `cache:`. Whatever it leaves out keeps its default."""
        chosen = {}
        for name, given in _checked_block("cache", block, cls).items():
            options = _checked_block(f"cache.{name}", given, CacheSettings)
            try:
                chosen[name] = replace(getattr(cls, name), **options)
            except ValueError as error:
                raise ValueError(f"cache.{name}: {error}") from None
        return cls(**chosen)


def _checked_block(where: str, block: object, settings_class: Any) -> Mapping[str, Any]:
    """Return the block if each of its keys is a field of the class."""
    if block is None:
        return {}
    valid = [field.name for field in fields(settings_class)]
    if not isinstance(block, Mapping):
        raise ValueError(f"{where} must be a mapping with the keys {', '.join(valid)}")
    for key in block:
        if key not in valid:
            raise ValueError(f"unknown key {key!r} in {where}: choose from {', '.join(valid)}")
    return block
