"""The semantic answer cache. Start with `cache.py`, which lists every operation."""
