"""`Service`: the settings, keys, caches and providers that the routes of one worker share.

Making it checks the set-up, and leaves no connection open, so workers can be forked from it. Each
worker then enters `running`.
"""

import asyncio
from collections.abc import AsyncIterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import asynccontextmanager, suppress
from functools import partial
from typing import Any

from askonce import comparators
from askonce.db.database import ready_url
from askonce.errors import UnavailableError
from askonce.semantic.cache import AsyncSemanticCache, SemanticCache
from askonce.server.keyring import IdleTimer, Keyring
from askonce.server.metrics import Metrics
from askonce.server.proxy.upstream import Upstream, open_upstreams
from askonce.server.seals import Seals
from askonce.server.settings import ServerSettings
from askonce.validation import imported_if_named

_READERS = 3  # how many of the console's queries a worker runs at once


class Service:
    keys: Keyring
    seals: Seals
    readers: ThreadPoolExecutor
    upstreams: dict[str, Upstream]

    def __init__(self, settings: ServerSettings) -> None:
        self.settings = settings
        self.metrics = Metrics()
        self.url = ready_url(settings.database_url)
        self._options: dict[str, Any] = settings.cache_options() | {
            "url": self.url,
            "embedder": imported_if_named("embedder", settings.embedder),
            "comparator": _comparator(settings),
        }
        self._caches: dict[str, AsyncSemanticCache] = {}
        self._opening = asyncio.Lock()
        self._idle_timer = IdleTimer(settings.idle_after_s)
        # Models that are loaded before the workers are forked take memory only once.
        with SemanticCache(**self._options) as cache:
            cache.load_models([settings.language, *settings.other_languages])

    async def cache(self, namespace: str) -> AsyncSemanticCache:
        """The namespace's cache, which is opened when one of its keys is first used."""
        if namespace not in self._caches:
            async with self._opening:
                if namespace not in self._caches:
                    self._caches[namespace] = await asyncio.to_thread(self._open, namespace)
        return self._caches[namespace]

    def _open(self, namespace: str) -> AsyncSemanticCache:
        cache = AsyncSemanticCache(namespace=namespace, **self._options)
        cache._engine.backend.counters.observer = partial(self.metrics.count_calls, namespace)
        return cache

    @asynccontextmanager
    async def running(self) -> AsyncIterator[None]:
        """Connect, and at the end write the counts that are still in memory."""
        self.keys = Keyring(self.url, self.settings.key_grace_s, self._idle_timer)
        await self.keys.refresh()
        self.seals = Seals(self.keys.lookups)
        with suppress(UnavailableError):
            await self.seals.read()  # now, since the proxy needs it in an outage too
        self.readers = ThreadPoolExecutor(_READERS, "askonce reader")
        self.upstreams = open_upstreams(self.settings)
        refreshing = asyncio.create_task(self.keys.keep_refreshing())
        try:
            yield
        finally:
            for upstream in self.upstreams.values():
                await upstream.close()
            refreshing.cancel()
            await asyncio.wait([refreshing])
            self.keys.close()
            self.readers.shutdown(wait=False, cancel_futures=True)
            await asyncio.gather(*(cache.close() for cache in self._caches.values()))


def _comparator(settings: ServerSettings) -> object:
    if settings.judge_model:
        # The SDK insists on a key, even for a server that checks none.
        key = settings.openai_api_key.get_secret_value() or "none"
        return comparators.LLMJudge(settings.judge_model, base_url=settings.openai_url, api_key=key)
    if settings.comparator == "equal":
        return comparators.equal
    return imported_if_named("comparator", settings.comparator)
