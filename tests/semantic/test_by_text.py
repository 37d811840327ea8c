import subprocess
import sys

import pytest

from askonce import AskonceError, Reason, SemanticCache
from askonce.embedding import BundledEmbedder, CallableEmbedder
from tests.support import ACME, GLOBEX, WORDS, Clock, answer, bag_of_words


class CountingEmbedder(CallableEmbedder):
    def __init__(self):
        self.calls = []
        super().__init__("words", self._embed_all, batch=True)

    def _embed_all(self, texts):
        self.calls.append(list(texts))
        return [bag_of_words(text) for text in texts]


@pytest.fixture
def embedder():
    return CountingEmbedder()


@pytest.fixture
def cache(open_cache, embedder):
    return open_cache(**{**WORDS, "embedder": embedder})


def test_ask_generates_once_and_says_why(cache):
    asked = []

    def generate(question):
        asked.append(question)
        return answer("30 days", ["returns"], metadata={"page": 3})

    first = cache.ask(ACME, "how long is the return window", generate)
    again = cache.ask(ACME, "how long is the return window please", generate)
    assert asked == ["how long is the return window"]
    assert (first.hit, first.reason, first.answer) == (False, "no_match", "30 days")
    assert (again.hit, again.reason, again.answer) == (True, "similar", "30 days")
    assert again.similarity == pytest.approx((6 / 7) ** 0.5)
    assert (again.matched_question, again.sources) == (asked[0], ("returns",))
    assert again.metadata == {"page": 3}
    assert not cache.get(GLOBEX, asked[0]).hit
    assert cache.hit_rate() == pytest.approx(1 / 3)


def test_a_repeat_hits_without_being_embedded(cache, embedder):
    cache.put(cache.get(ACME, "Is the café open at 9?"), answer())
    for repeat in ["  Is the cafe\u0301   open\nat 9?", "Is the\u00a0café open at \uff19\uff1f"]:
        assert cache.get(ACME, repeat).reason == Reason.EXACT
    assert len(embedder.calls) == 1


def test_a_superscript_is_not_a_unicode_form_of_its_digit(cache):
    cache.put(cache.get(ACME, "25"), answer())
    assert not cache.get(ACME, "2⁵").hit


def test_context_must_match_exactly_in_any_key_order(cache):
    question = "How do I cancel it?"
    cache.put(cache.get(ACME, question, context={"about": "order", "n": [1]}), answer())
    assert cache.get(ACME, question, context={"n": [1], "about": "order"}).hit
    for other in [None, {}, {"about": "plan", "n": [1]}, {"about": "order", "n": [True]}]:
        assert not cache.get(ACME, question, context=other).hit


def test_each_answer_may_have_its_own_ttl(open_cache):
    clock = Clock()
    cache = open_cache(ttl_s=100, clock=clock, **WORDS)
    cache.warm(ACME, {"a b c d e": answer(ttl_s=10), "other": answer()})
    assert cache.get(ACME, "a b c d e f").hit
    cache.flush()
    clock.seconds = 10
    hits = [result.hit for result in cache.get_many(ACME, ["a b c d e", "a b c d e f", "other"])]
    assert hits == [False, False, True]


def test_a_personal_call_neither_reads_nor_leaves_text(cache, embedder, sql):
    cache.warm(ACME, {"where is my order": answer("see the tracking page")})
    embedder.calls.clear()
    for question, personal in [("where is my order", True), ("mail me at ann@example.com", False)]:
        result = cache.ask(ACME, question, lambda _: answer("at the door"), personal=personal)
        assert (result.hit, result.reason, result.answer) == (False, "personal", "at the door")
    assert embedder.calls == []
    assert not cache.put(cache.get(ACME, "my balance"), answer("12 euros", personal=True))
    assert not cache.put(cache.get(ACME, "my account"), answer("DE89 3704 0044 0532 0130 00"))
    assert sql("SELECT answer FROM askonce.entries") == [("see the tracking page",)]


def test_an_error_or_a_blank_answer_stores_nothing(cache, sql):
    with pytest.raises(ZeroDivisionError):
        cache.ask(ACME, "q", lambda _: 1 / 0)
    assert cache.ask(ACME, "q", lambda _: answer(" \n")).answer == " \n"
    with pytest.raises(ValueError, match="expected Answer"):
        cache.ask(ACME, "q", lambda _: "a bare string")
    assert sql("SELECT * FROM askonce.entries") == []


def test_refresh_replaces_the_answer_and_its_paraphrases(cache, sql):
    cache.warm(ACME, {"a b c d e": answer("old")})
    hit = cache.get(ACME, "a b c d e f")
    cache.flush()
    with pytest.raises(ValueError, match="refresh=True"):
        cache.put(hit, answer("new"))
    assert cache.ask(ACME, "a b c d e", lambda _: answer("new"), refresh=True).reason == "refresh"
    assert cache.get(ACME, "a b c d e f").answer == "new"
    assert sql("SELECT answer FROM askonce.entries") == [("new",)]


@pytest.mark.usefixtures("share_everything")
def test_batches_embed_together_and_keep_their_order(cache, embedder):
    faq = {f"question {n}": answer(str(n), [f"page {n}"]) for n in range(1_100)}
    assert cache.warm(ACME, {**faq, "mine": answer(personal=True)}) == 1_100
    embedder.calls.clear()
    results = cache.get_many(ACME, ["new", "question 1099", "also new", "question 0"])
    assert [result.answer for result in results] == [None, "1099", None, "0"]
    assert embedder.calls == [["new", "also new"]]
    assert cache.put(results[2], answer())


def test_warming_checks_everything_first_and_skips_only_what_is_refused(cache, sql):
    with pytest.raises(ValueError, match="zero vector"):
        cache.warm(ACME, {"a": answer(), "b": answer()}, vectors=[[1], [0]])
    assert sql("SELECT * FROM askonce.entries") == []
    cache.sync_sources({"page": "new"}, tenant="acme")
    hashes = ["new", "new", "old", "new"]
    assert (
        cache.warm(ACME, [(f"q{n}", answer("a", {"page": h})) for n, h in enumerate(hashes)]) == 3
    )


def test_embedders_of_another_name_or_width_never_meet(open_cache, cache):
    cache.warm(ACME, {"a b c": answer()})
    renamed = open_cache(0.8, embedder=CallableEmbedder("other", bag_of_words), check=False)
    assert not renamed.get(ACME, "a b c").hit
    narrow = CallableEmbedder("words", lambda text: bag_of_words(text, 64))
    narrower = open_cache(0.8, embedder=narrow, check=False)
    assert [narrower.get(ACME, question).hit for question in ["c b a", "a b c"]] == [False, False]


def test_text_that_would_be_truncated_matches_only_itself(open_cache):
    cache, start = open_cache(), "Tell me about the returns policy. " * 120
    assert cache.put(miss := cache.get(ACME, start + "In France?"), answer())
    assert miss.reason == Reason.TOO_LONG
    assert not cache.get(ACME, start + "In Spain?").hit
    assert cache.get(ACME, start + "In France?").hit


def test_given_vectors_are_the_bundled_models_only_if_the_caller_says_so(open_cache):
    question, model = "What is your returns policy?", BundledEmbedder()
    [vector] = model.embed([question])
    open_cache(0.9).store(ACME, question, vector, "unnamed", [])
    assert not open_cache().get(ACME, question).hit
    assert open_cache(0.9).get(ACME, question, vector=vector).answer == "unnamed"
    open_cache(embedder=model).store(ACME, question, vector, "named", [])
    assert open_cache().get(ACME, question).answer == "named"


def test_other_scales_need_a_threshold(open_cache):
    with pytest.raises(ValueError, match="threshold"):
        open_cache(embedder=WORDS["embedder"])
    with pytest.raises(ValueError, match="threshold"):
        open_cache().get(ACME, "q", vector=[1])


@pytest.mark.filterwarnings("ignore:coroutine .* was never awaited")
def test_only_the_async_cache_takes_async_functions(api, open_cache):
    async def generate(_):
        return answer()

    async def embed(text):
        return bag_of_words(text)

    for cache in [open_cache(**WORDS), open_cache(0.8, embedder=CallableEmbedder("a", embed))]:
        if api == "sync":
            with pytest.raises(ValueError, match="cannot await"):
                cache.ask(ACME, "q", generate)
        else:
            assert [cache.ask(ACME, "q", lambda q: generate(q)).hit for _ in "12"] == [False, True]


def test_another_process_with_another_hash_seed_hits(url):
    context = {"b": 1, "a": 2}
    with SemanticCache(0.9, url=url) as cache:
        cache.store(ACME, "q", [1, 2], "shared", [], context=context)
    code = f"""
from askonce import SemanticCache
print(SemanticCache(0.9, url={url!r}).lookup({ACME}, [1, 2], context=dict(a=2, b=1)))"""
    run = subprocess.run(
        [sys.executable, "-c", code], env={"PYTHONHASHSEED": "7"}, capture_output=True, text=True
    )
    assert (run.stdout, run.stderr) == ("shared\n", "")


def test_warming_keeps_the_last_answer_to_a_question(cache, sql):
    assert cache.warm(ACME, [("a b", answer("first")), ("a  b", answer("second"))]) == 1
    assert sql("SELECT answer FROM askonce.entries") == [("second",)]


def test_closing_meanwhile_does_not_lose_the_generated_answer(cache):
    def generate(_):
        cache.close()
        return answer("generated")

    assert cache.ask(ACME, "q", generate).answer == "generated"
    with pytest.raises(AskonceError, match="closed"):
        cache.get(ACME, "q")


def test_a_nested_ask_does_not_wait_for_itself(url, monkeypatch):
    monkeypatch.setattr("askonce.runtime.steps.Sleep.block", lambda _: pytest.fail("it waited"))
    with SemanticCache(url=url, **WORDS) as cache:

        def inner(question):
            return answer(cache.ask(ACME, question, lambda _: answer("deep")).answer)

        assert cache.ask(ACME, "q", inner).answer == "deep"
