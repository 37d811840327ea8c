"""What counts as the same question, and what keeps two that look alike apart."""

import unicodedata

import pytest

from askonce import Answer
from askonce.embedding import CallableEmbedder
from askonce.keys import plain_form
from askonce.matching import MatchCheck
from tests.support import ACME, WORDS, answer, bag_of_words


@pytest.mark.parametrize(
    ("first", "second"),
    [
        ("for x in xs:\n    a(x)\n    b(x)", "for x in xs:\n    a(x)\nb(x)"),
        ("server:\n  port: 80\n  tls: on", "server:\n  port: 80\ntls: on"),
        ("- fruit\n  - apple", "- fruit\n- apple"),
        ("len('a  b')", "len('a b')"),
        ('How long is "a  b"?', 'How long is "a b"?'),
    ],
)
def test_spacing_counts_in_programs_and_quotes(open_cache, first, second):
    cache = open_cache(**WORDS | {"check": MatchCheck(model=False)})
    cache.warm(ACME, {first: answer("first")})
    assert cache.put(cache.get(ACME, second), answer("second"))
    assert [cache.get(ACME, f"{q}\n").answer for q in (first, second)] == ["first", "second"]


def test_a_plain_question_ignores_spacing(open_cache):
    cache = open_cache(**WORDS)
    cache.warm(ACME, {"What's the user's name?": answer()})
    assert cache.get(ACME, " What's  the\n\tuser's name? ").reason == "exact"


def test_a_long_run_of_combining_marks_is_never_normalized(open_cache, monkeypatch):
    """Normalizing it would take minutes, and hold the interpreter's lock all that time."""
    normalize, question = unicodedata.normalize, "a" + "\u0301\u0323" * 50_000

    def short_only(form, text):
        assert len(text) < 10_000
        return normalize(form, text)

    monkeypatch.setattr(unicodedata, "normalize", short_only)
    cache = open_cache(**WORDS)
    cache.ask(ACME, question, lambda _: answer())
    assert cache.get(ACME, question).hit
    assert plain_form("e\u0301" * 300) == "é" * 300


def test_a_report_tells_a_flag_from_its_capital(open_cache):
    cache = open_cache(**WORDS)
    for flag in ("-d", "-D"):
        scope = ("acme", "en", flag)
        cache.warm(scope, {f"what does git branch {flag} do": answer()})
        cache.report_wrong(cache.get(scope, f"what does git branch {flag} do remotely"))
        assert (
            cache.get(scope, f"What does git branch {flag} do remotely?").reason == "reported_wrong"
        )
    assert len(cache.labelled_pairs()) == 2


def test_one_name_with_two_widths_is_kept_apart_from_the_first_question(open_cache):
    def of_width(width):
        embedder = CallableEmbedder("one name", lambda text: bag_of_words(text, width))
        return open_cache(**WORDS | {"embedder": embedder})

    of_width(64).warm(ACME, {"q": answer()})
    assert not of_width(128).get(ACME, "q").hit
    assert of_width(64).get(ACME, "q").reason == "exact"


def test_a_miss_says_when_only_the_context_differs(open_cache):
    cache = open_cache(**WORDS)
    cache.warm(ACME, {"dated": answer()}, context="Monday")
    cache.warm(ACME, {"bare": answer()})
    results = cache.get_many(ACME, ["dated", "bare", "new"], context="Tuesday")
    assert [result.reason for result in results] == ["other_context", "other_context", "no_match"]
    assert cache.get(ACME, "dated").reason == "other_context"
    assert cache.get(("globex", "en", "v1"), "dated").reason == "no_match"
    assert cache.put(results[0], answer())


def test_a_miss_in_a_busy_scope_also_says_when_only_the_context_differs(open_cache):
    cache = open_cache(**WORDS)
    cache.warm(ACME, {"dated": answer()}, context="Monday")
    cache.warm(ACME, {"something else": answer()}, context="Tuesday")
    # The first of these reads the scope without a hint, and the later ones with one.
    asked = ["dated", "dated", "new"]
    reasons = [cache.get(ACME, question, context="Tuesday").reason for question in asked]
    assert reasons == ["other_context", "other_context", "no_match"]


def test_a_distance_typed_for_a_similarity_is_honoured_with_a_warning(open_cache):
    with pytest.warns(UserWarning, match=r"distance.*threshold=0\.9"):
        cache = open_cache(threshold=0.1)
    cache.store(ACME, "q", [1, 0], "far", [])
    assert cache.lookup(ACME, [1, 4]) == "far"


def test_metadata_is_refused_past_the_depth_that_can_be_read_back(open_cache):
    metadata = {}
    for _ in range(99):
        metadata = {"inner": metadata}
    cache = open_cache(**WORDS)
    cache.warm(ACME, {"q": answer(metadata=metadata)})
    assert cache.get(ACME, "q").metadata == metadata
    with pytest.raises(ValueError, match="100 levels"):
        Answer("a", sources=[], personal=False, metadata={"inner": metadata})
