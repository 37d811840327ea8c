"""Remembering what was purged and in which order, for the stores that keep values in memory.

Each purge raises a counter, the *epoch*. A value is stamped with the epoch at which it was read,
and is still good while nothing that it depends on has been purged at a later one.
"""

from collections.abc import Hashable

_MOST_REMEMBERED = 50_000  # past this, everything counts as purged and the history starts again


class PurgeHistory:
    def __init__(self) -> None:
        self.epoch = 0
        self._all_purged_at = 0
        self._purged_at: dict[Hashable, int] = {}

    def purge(self, what: Hashable) -> None:
        if len(self._purged_at) >= _MOST_REMEMBERED:
            self.purge_all()
        self.epoch += 1
        self._purged_at[what] = self.epoch

    def purge_all(self) -> None:
        self.epoch += 1
        self._all_purged_at = self.epoch
        self._purged_at = {}

    def untouched(self, what: Hashable, since: int) -> bool:
        return self._purged_at.get(what, 0) <= since and self._all_purged_at <= since
