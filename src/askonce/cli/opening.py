"""Opens the cache for the commands that use one, and the files that commands write."""

import math
import os
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Any, TextIO

if TYPE_CHECKING:
    from askonce import SemanticCache
    from askonce.db.url import CheckedUrl, Url


def url_naming_the_user(url: "Url | None") -> "CheckedUrl":
    """The URL to use, with an application name that tells the purge log who ran the command."""
    from askonce.db.database import ready_url
    from askonce.db.url import with_settings

    user = os.environ.get("USER") or os.environ.get("USERNAME")
    name = f"askonce command ({user})" if user else "askonce command"
    return with_settings(ready_url(url), fallback_application_name=name)


def open_cache(url: str | None, namespace: str, **options: Any) -> "SemanticCache":
    """Open a cache, or raise in an outage. It evicts nothing, since its budget is not known."""
    from askonce import SemanticCache
    from askonce.admin.connection import TIMEOUT_S, verified_url

    options |= {"timeout_s": TIMEOUT_S, "max_size_mb": math.inf, "durable_writes": True}
    return SemanticCache(url=verified_url(url_naming_the_user(url)), namespace=namespace, **options)


@contextmanager
def output_file(name: str | Path) -> Iterator[TextIO]:
    """Standard output for "-". A file is replaced only once the new one is complete."""
    path = Path(name)
    if name == "-":
        yield sys.stdout
    elif path.exists() and not path.is_file():  # A device or a pipe cannot be replaced.
        with path.open("w", encoding="utf-8") as file:
            yield file
    elif not (path := path.resolve()).parent.is_dir():
        raise ValueError(f"There is no folder {path.parent} to write {path.name} in.")
    else:
        partial = path.with_name(f"{path.name}.{os.getpid()}.partial")
        try:
            with partial.open("x", encoding="utf-8") as file:
                if path.exists():
                    partial.chmod(path.stat().st_mode)
                yield file
            partial.replace(path)
        finally:
            partial.unlink(missing_ok=True)
