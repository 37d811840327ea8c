"""Plain words for the names in the counters, for readers of a page who do not know the code."""

from askonce.results import Reason

_MISSES: dict[str, str] = {
    Reason.NO_MATCH: "Nothing like it was stored",
    Reason.DIFFERENT_QUESTION: "A close question asked something else",
    Reason.REPORTED_WRONG: "The match had been marked wrong",
    Reason.LANGUAGE_NOT_COVERED: "Only repeats match in its language",
    Reason.OTHER_CONTEXT: "Stored only for another prompt or user",
    Reason.TOO_LONG: "Too long to compare by meaning",
    Reason.PERSONAL: "It was personal",
    Reason.REFRESH: "A fresh answer was asked for",
    Reason.SAMPLED: "Held back for a spot check",
    Reason.NOT_SURE: "Not sure enough yet",
    Reason.AUDITED: "Held back to check what was learned",
    Reason.DATABASE_UNAVAILABLE: "The database was down",
    Reason.EMBEDDER_UNAVAILABLE: "The embedding model failed",
    Reason.CHECK_UNAVAILABLE: "The match check failed",
    Reason.OVERLOADED: "Too many calls at once",
}
_CACHES = {
    "semantic": "Questions",
    "embedding": "Embeddings",
    "retrieval": "Retrievals",
    "answer": "RAG answers",
}


def cache_label(cache: str) -> str:
    """What is looked up in a cache, such as "Questions"."""
    return _CACHES.get(cache, cache)


def miss_label(cache: str, reason: str) -> str:
    """Why a lookup missed. A reason that only a newer release knows is shown as it is."""
    why = _MISSES.get(reason or Reason.NO_MATCH, reason)
    return why if cache == "semantic" else f"{cache_label(cache)}: {why.lower()}"
