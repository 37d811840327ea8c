"""A sweep from outside the application, which does not know the application's size budget."""

from askonce.backend.backend import Backend
from askonce.runtime.steps import run


def sweep_now(url: str, namespace: str, max_size_mb: float | None, cache: str = "semantic") -> int:
    """Remove what has expired in every namespace, and return how many entries went.

    Only with `max_size_mb` are live entries evicted, from that cache of that namespace.
    """
    backend = Backend(url, namespace, timeout_s=10, max_connections=1)
    try:
        if max_size_mb is not None:
            backend.add_cache(cache, max_size_mb)
        return run(backend.sweep())
    finally:
        run(backend.close())
