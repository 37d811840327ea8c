"""The methods of `SemanticCache` that concern it as a whole, such as `flush` and `close`."""

from collections.abc import Iterable

from askonce.runtime.steps import Steps, done
from askonce.semantic.engine import CACHE, Engine


def hit_rate(engine: Engine) -> Steps[float]:
    """This object's hits as a share of its lookups so far, or 0.0 before any."""
    return done(engine.backend.counters.hit_rate(CACHE))


def load_models(engine: Engine, languages: Iterable[str] = ("en",)) -> Steps[None]:
    """Download and open the models for these languages now, so that no question waits for them."""
    yield from engine.matcher.load(languages)
    yield from engine.sharing_gate.load()


def flush(engine: Engine) -> Steps[None]:
    """Write the counts, hits, verdicts and lessons that would otherwise follow within seconds."""
    yield from finish_learning(engine)
    yield from engine.backend.flush()


def flush_counts(engine: Engine) -> Steps[None]:
    """Write the counts and hits. Unlike `flush`, this waits for no lesson or background task."""
    yield from engine.backend.counters.flush()
    yield from engine.hit_log.flush()


def finish_learning(engine: Engine) -> Steps[None]:
    if engine.learner:
        yield from engine.learner.finish_teaching()


def sweep(engine: Engine) -> Steps[int]:
    """Remove expired and over-budget entries now, and return how many. A timer does it too."""
    return (yield from engine.remove_expired_by_clock()) + (yield from engine.backend.sweep())


def close(engine: Engine) -> Steps[None]:
    """Flush, and close the connections."""
    try:
        yield from finish_learning(engine)
    finally:
        yield from engine.backend.close()
