"""The errors that askonce raises, for every package. A bad argument is a plain ValueError."""

from collections.abc import Iterator
from contextlib import contextmanager


class AskonceError(Exception):
    """The root of askonce's own errors."""


class SetupError(AskonceError):
    """The installation, URL, schema or grants are wrong. The message says what to do."""


class UnavailableError(AskonceError):
    """The database or a model failed or ran out of time.

    A read or a write misses or skips instead of raising this. Other calls, such as purges, raise.
    """


class OverloadedError(UnavailableError):
    """More calls came at once than could finish in time. Nothing is down."""


class EmbedderUnavailableError(UnavailableError):
    """The embedder failed or ran out of time."""


class CheckUnavailableError(UnavailableError):
    """A check failed: the match check, the verifier, the sharing check or that against reports."""


class UnknownIdError(ValueError):
    """The tenant has no hit or entry with this id, or no longer has."""


@contextmanager
def needs_extra(extra: str, feature: str) -> Iterator[None]:
    """Turn a failed import of an optional package into an error that names the extra."""
    try:
        yield
    except ImportError as error:
        raise SetupError(
            f"{feature} needs the '{extra}' extra: install askonce[{extra}] ({error})"
        ) from error
