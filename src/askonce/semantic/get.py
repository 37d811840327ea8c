"""`get` and `get_many`: reading by text.

`find` takes each question's `Lookup` through its steps, with one call to the embedder for all the
questions that need it. `ask` in `put.py` uses it too.
"""

from collections.abc import Sequence

from numpy.typing import ArrayLike

from askonce.errors import UnavailableError
from askonce.results import Reason, Result
from askonce.runtime.methods import traced_as
from askonce.runtime.steps import Steps
from askonce.scope import Scope
from askonce.semantic.engine import Engine
from askonce.semantic.learning import serving
from askonce.semantic.lookup import IsTooOld, Lookup
from askonce.sharing import personal_identifier
from askonce.validation import MAX_QUESTION_BYTES, checked_flag, checked_name
from askonce.vectors import unit_vector


def get(
    engine: Engine,
    scope: Scope,
    question: str,
    *,
    context: object = None,
    personal: bool = False,
    vector: ArrayLike | None = None,
    refresh: bool = False,
) -> Steps[Result]:
    """Find the answer to a question that means the same. Hand a miss to `put`.

    `context` is any JSON value that must also be equal. A `personal` call neither reads nor
    writes. `vector` stands in for the embedder. `refresh` misses, for `put` to replace the answer.
    """
    lookup = lookup_for(engine, scope, question, context, vector)
    yield from find([lookup], personal=personal, refresh=refresh)
    return (yield from lookup.finish())


@traced_as("get")
def find_or_miss(
    engine: Engine,
    scope: Scope,
    question: str,
    *,
    context: object,
    personal: bool,
    refresh: bool,
    is_too_old: IsTooOld | None,
) -> Steps[Result]:
    """`get` for the integrations, whose callers can limit the age of a hit."""
    lookup = lookup_for(engine, scope, question, context, None)
    lookup.is_too_old = is_too_old
    yield from find([lookup], personal=personal, refresh=refresh)
    return (yield from lookup.finish())


def get_many(
    engine: Engine,
    scope: Scope,
    questions: Sequence[str],
    *,
    context: object = None,
    vectors: Sequence[ArrayLike] | None = None,
) -> Steps[list[Result]]:
    """`get` each question, with one embedding call for those that need it."""
    if isinstance(questions, str):
        raise ValueError("questions must be a list of strings, not a bare string")
    partition = engine.partition(scope, context, vectors_given=vectors is not None)
    lookups = [Lookup(engine, partition, _checked(question)) for question in questions]
    if vectors is not None:
        if len(vectors) != len(lookups):
            raise ValueError(f"got {len(vectors)} vectors for {len(lookups)} questions")
        for lookup, vector in zip(lookups, vectors, strict=True):
            lookup.set_vector(unit_vector(vector))
    yield from find(lookups)
    results = []
    for lookup in lookups:
        results.append((yield from lookup.finish()))
    return results


def lookup_for(
    engine: Engine, scope: object, question: str, context: object, vector: ArrayLike | None
) -> Lookup:
    """Check the arguments of a call with one question, and start its lookup."""
    partition = engine.partition(scope, context, vectors_given=vector is not None)
    lookup = Lookup(engine, partition, _checked(question))
    if vector is not None:
        lookup.set_vector(unit_vector(vector))
    return lookup


def find(lookups: list[Lookup], *, personal: bool = False, refresh: bool = False) -> Steps[None]:
    """Give each lookup its result. Hits are counted here, and misses by `Lookup.finish`."""
    personal = checked_flag("personal", personal)
    for lookup in lookups:
        lookup.refresh = refresh
        if personal or personal_identifier(lookup.question):
            lookup.result = Result(lookup.partition.scope, lookup.question, False, Reason.PERSONAL)
    try:
        if lookups and not lookups[0].engine.matcher.embedders.is_identified:
            yield from embed_all(lookups)  # until then, a repeat could be another embedder's
        for lookup in lookups:
            lookup.result = lookup.result or (yield from lookup.by_text())
            if lookup.result and lookup.result.reason is Reason.REFRESH:
                # Its hit was too old. It goes on as a refresh, whose answer needs a vector.
                lookup.refresh, lookup.result = True, None
        yield from embed_all(lookups)
        for lookup in lookups:
            lookup.result = lookup.result or (yield from _by_meaning(lookup))
    except UnavailableError as error:
        for lookup in lookups:
            lookup.result = lookup.result or lookup.miss(Reason.of_failure(error))


def embed_all(lookups: list[Lookup]) -> Steps[None]:
    """Embed the questions of the lookups that have neither a result nor a vector yet."""
    if waiting := [each for each in lookups if not each.result and not each.is_embedded]:
        embedders, partition = waiting[0].engine.matcher.embedders, waiting[0].partition
        vectors = yield from embedders.embed(partition, [each.question for each in waiting])
        for lookup, vector in zip(waiting, vectors, strict=True):
            lookup.set_vector(vector)


def _by_meaning(lookup: Lookup) -> Steps[Result]:
    if lookup.refresh:  # it was embedded only so that its answer can be stored
        return lookup.miss(Reason.REFRESH)
    if lookup.vector is None:
        return lookup.miss(Reason.TOO_LONG)
    return (yield from serving.decide(lookup) if lookup.engine.learner else lookup.by_meaning())


def _checked(question: object) -> str:
    return checked_name("question", question, MAX_QUESTION_BYTES)
