"""What `help()` and `inspect` show of the methods that are made from operations."""

import inspect
import pydoc

import pytest

from askonce import AsyncSemanticCache, Result, SemanticCache, caches

BOTH_FORMS = [
    (SemanticCache, AsyncSemanticCache),
    (caches.BlockingEmbeddingCache, caches.MemoryEmbeddingCache),
    (caches.BlockingRetrievalCache, caches.TieredRetrievalCache),
    (caches.BlockingAnswerCache, caches.TieredAnswerCache),
    (caches.BlockingSemanticEmbeddingCache, caches.SemanticEmbeddingCache),
    (caches.BlockingCachedEmbedder, caches.CachedEmbedder),
    (caches.BlockingCaches, caches.Caches),
]


def methods(cls):
    # `hit_rates` waits for nothing, and so is a plain method in both forms.
    found = inspect.getmembers(cls, inspect.isfunction)
    return {name: method for name, method in found if name[0] != "_" and name != "hit_rates"}


def shown(method):
    return pydoc.render_doc(method, renderer=pydoc.plaintext)


def test_help_shows_what_ask_takes_and_returns(url):
    with SemanticCache(0.9, url=url, check=False) as cache:
        text, signature = shown(cache.ask), inspect.signature(cache.ask)
    assert " ".join(signature.parameters) == (
        "scope question generate context personal vector refresh"
    )
    assert signature.return_annotation is Result
    assert "vector: 'ArrayLike | None' = None" in text
    assert "Return the cached answer" in text


@pytest.mark.parametrize(("blocking", "awaited"), BOTH_FORMS)
def test_both_forms_have_the_same_documented_methods(blocking, awaited):
    assert methods(blocking).keys() == methods(awaited).keys() != set()
    for name, method in methods(blocking).items():
        other = getattr(awaited, name)
        assert inspect.iscoroutinefunction(other), name
        assert not inspect.iscoroutinefunction(method), name
        assert inspect.signature(method) == inspect.signature(other), name
        assert method.__doc__, name
        assert method.__doc__ == other.__doc__, name
        for internal in ("Generator", "Engine", "Operations", "*args", "**kwargs", "numpy._"):
            assert internal not in shown(method), name


@pytest.mark.parametrize(
    ("contract", "ours"),
    [
        (caches.EmbeddingCache, caches.MemoryEmbeddingCache),
        (caches.EmbeddingCache, caches.SemanticEmbeddingCache),
        (caches.RetrievalCache, caches.TieredRetrievalCache),
        (caches.AnswerCache, caches.TieredAnswerCache),
    ],
)
def test_our_caches_only_add_optional_keywords_to_their_contract(contract, ours):
    for name, method in methods(contract).items():
        promised = inspect.signature(method).parameters
        for keyword, parameter in inspect.signature(getattr(ours, name)).parameters.items():
            if keyword in promised:
                # Ours also take a value together with its cost.
                widened = "Costed" in str(parameter.annotation)
                annotation = parameter.annotation if widened else promised[keyword].annotation
                assert parameter == promised[keyword].replace(annotation=annotation), name
            else:
                assert (parameter.kind, parameter.default) == (parameter.KEYWORD_ONLY, None), name
        assert promised.keys() <= inspect.signature(getattr(ours, name)).parameters.keys(), name
