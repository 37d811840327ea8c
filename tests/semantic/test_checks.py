"""What stands between a near question and a hit."""

import asyncio
import threading

import pytest

from askonce import Reason, UnavailableError, make_scope
from askonce.embedding import CallableEmbedder
from askonce.embedding.bundled import ENGLISH
from askonce.matching import MatchCheck
from askonce.matching.weights import SAME_WORDS
from tests.support import ACME, WORDS, Clock, answer, bag_of_words

# By shared words, NEAR is 0.83 from both of the others, which are 0.67 from each other.
STORED = "how do returns work for shoes"
NEAR = "how do returns work for boots"
FURTHER = "how do exchanges work for boots"
WORD_CHECK = WORDS | {"check": MatchCheck(model=False)}


def agreeable(question, stored):
    return True


def also_agreeable(question, stored):
    return True


def store(cache, *questions, scope=ACME):
    assert cache.warm(scope, {each: answer(f"about {each}") for each in questions})


def remember(cache):
    store(cache, STORED)
    assert cache.get(ACME, NEAR).reason == Reason.SIMILAR
    cache.flush()


def test_the_nearest_candidate_that_passes_is_served(open_cache):
    cache = open_cache(**WORD_CHECK | {"threshold": 0.6})
    swapped, polite = (
        "Is there a train from Paris to London?",
        "Hi, is there a train from London to Paris, please?",
    )
    store(cache, swapped)
    refused = cache.get(ACME, "Is there a train from London to Paris?")
    assert (refused.reason, refused.matched_question) == (Reason.DIFFERENT_QUESTION, swapped)
    assert refused.answer is None

    store(cache, polite)
    served = cache.get(ACME, "Is there a train from London to Paris?")
    assert served.answer == f"about {polite}"
    assert served.similarity < refused.similarity


def test_of_two_that_pass_the_nearer_is_served(open_cache):
    cache = open_cache(**WORDS)
    store(cache, f"{NEAR} then", STORED)
    assert cache.get(ACME, NEAR).matched_question == f"{NEAR} then"


def test_each_further_candidate_raises_the_cutoff_but_not_past_the_same_words(open_cache):
    cache = open_cache(**WORDS | {"check": MatchCheck(model=True)})
    reworded = "how does the return process work for shoes"
    score = MatchCheck(model=True).judge(reworded, STORED, language="en", cutoff=0).score
    cache.apply_setting("acme", (0.5, score))
    store(cache, STORED)
    assert [each.passed for each in cache.explain(ACME, reworded)] == [True]

    store(cache, "is the return process not for hats")
    assert cache.get(ACME, reworded).reason == Reason.DIFFERENT_QUESTION
    reasons = {each.question: each.reason for each in cache.explain(ACME, reworded)}
    assert "among 2 candidates" in reasons[STORED]

    cache.apply_setting("acme", (0.5, SAME_WORDS))
    assert cache.get(ACME, f"Hi, {STORED}, please?").hit


def test_a_verifier_that_says_no_moves_on_to_the_next_candidate(open_cache):
    asked = []
    cache = open_cache(**WORDS, verifier=lambda *pair: asked.append(pair) or pair[1] == STORED)
    store(cache, f"{NEAR} then")
    miss = cache.get(ACME, NEAR)
    assert (miss.reason, miss.detail) == (Reason.DIFFERENT_QUESTION, "the verifier said no")
    assert asked == [(NEAR, f"{NEAR} then")]
    store(cache, STORED)
    assert cache.get(ACME, NEAR).matched_question == STORED


def test_the_verifier_sees_neither_repeats_nor_what_the_check_refused(open_cache):
    asked = []
    cache = open_cache(**WORD_CHECK, verifier=lambda *pair: asked.append(pair) or True)
    store(cache, "Can I return opened earphones to the shop?")
    assert cache.get(ACME, "Can I return opened earphones to the shop?").hit
    assert not cache.get(ACME, "Can I return unopened earphones to the shop?").hit
    assert asked == []


def test_a_verifier_that_raises_or_gives_no_bool_means_a_miss_that_can_be_filled(open_cache):
    replies = iter([RuntimeError("down"), "no", True, None])

    def verifier(question, stored):
        if isinstance(reply := next(replies), Exception):
            raise reply
        return reply

    cache = open_cache(**WORDS, verifier=verifier)
    store(cache, STORED)
    results = [cache.get(ACME, f"how do returns work for {x}") for x in ("a", "b", "c", "d")]
    failed = Reason.CHECK_UNAVAILABLE
    assert [result.reason for result in results] == [failed, failed, Reason.SIMILAR, failed]
    assert cache.put(results[0], answer())


def test_a_verifier_that_hangs_means_a_miss(open_cache):
    released = threading.Event()
    cache = open_cache(**WORDS, verifier=lambda *_: released.wait(), timeout_s=0.5)
    store(open_cache(**WORDS), STORED)
    try:
        assert cache.get(ACME, NEAR).reason == Reason.CHECK_UNAVAILABLE
    finally:
        released.set()


def test_an_async_verifier_needs_the_async_cache(open_cache, api):
    async def verifier(question, stored):
        await asyncio.sleep(0)
        return question == NEAR

    cache = open_cache(**WORDS, verifier=verifier)
    store(cache, STORED)
    if api == "async":
        assert cache.get(ACME, NEAR).hit
        assert not cache.get(ACME, "how do returns work for hats").hit
    else:
        with pytest.raises(ValueError, match="async form"):
            cache.get(ACME, NEAR)


def test_a_passed_paraphrase_hits_on_another_instance_without_being_embedded(open_cache):
    remember(open_cache(**WORDS, verifier=agreeable))
    embedded = []
    embedder = CallableEmbedder("words", lambda text: embedded.append(text) or bag_of_words(text))
    other = open_cache(**WORDS | {"embedder": embedder}, verifier=agreeable)
    other.get(ACME, "first")  # which shows how wide its vectors are
    hit = other.get(ACME, NEAR)
    assert (hit.reason, hit.answer) == (Reason.KNOWN_PARAPHRASE, f"about {STORED}")
    assert (hit.matched_question, hit.similarity) == (STORED, pytest.approx(5 / 6))
    assert embedded == ["first"]


def test_a_verdict_holds_only_for_the_same_place_checks_and_setting(open_cache):
    cache = open_cache(**WORDS, verifier=agreeable)
    remember(cache)
    assert cache.get(ACME, NEAR, context="another").reason == Reason.NO_MATCH
    assert cache.get(make_scope("acme", "en", "v2"), NEAR).reason == Reason.NO_MATCH
    for changed, reason in [
        ({"threshold": 0.9}, Reason.NO_MATCH),
        (WORD_CHECK, Reason.DIFFERENT_QUESTION),
        ({"verifier": also_agreeable}, Reason.SIMILAR),
        ({"verifier": None}, Reason.SIMILAR),
    ]:
        other = open_cache(**WORDS | {"verifier": agreeable} | changed)
        assert other.get(ACME, NEAR).reason == reason
    cache.apply_setting("acme", (0.9, 0))
    assert cache.get(ACME, NEAR).reason == Reason.NO_MATCH


def test_nameless_verifiers_share_no_verdicts(open_cache):
    lenient, strict = (
        open_cache(**WORDS, verifier=lambda *_, say=say: say) for say in (True, False)
    )
    remember(lenient)
    assert lenient.get(ACME, NEAR).reason == Reason.KNOWN_PARAPHRASE
    assert not strict.get(ACME, NEAR).hit


def test_a_verdict_is_no_stepping_stone(open_cache):
    cache = open_cache(**WORDS)
    remember(cache)
    assert cache.get(ACME, FURTHER).reason == Reason.NO_MATCH


def test_a_verdict_dies_with_its_entry(open_cache, sql):
    cache = open_cache(**WORDS)
    remember(cache)
    assert sql("SELECT question FROM askonce.paraphrases") == [(NEAR,)]
    cache.invalidate_source("policy")
    assert sql("SELECT question FROM askonce.paraphrases") == []
    assert not cache.get(ACME, NEAR).hit


def test_a_verdict_follows_no_replaced_answer(open_cache):
    cache = open_cache(**WORDS)
    remember(cache)
    cache.put(cache.get(ACME, STORED, refresh=True), answer("new"))
    hit = cache.get(ACME, NEAR)
    assert (hit.reason, hit.answer) == (Reason.SIMILAR, "new")


def test_a_verdict_expires_with_its_entry(open_cache):
    clock = Clock()
    cache = open_cache(**WORDS, ttl_s=60, clock=clock)
    remember(cache)
    clock.seconds = 59
    assert cache.get(ACME, NEAR).reason == Reason.KNOWN_PARAPHRASE
    clock.seconds = 60
    assert not cache.get(ACME, NEAR).hit


GERMAN = make_scope("acme", "de-DE", "v1")
FORGOT, REWORDED = "Wie setze ich mein Passwort zurück?", "Wie kann ich mein Passwort zurücksetzen?"


@pytest.mark.parametrize(
    "options",
    [WORD_CHECK | {"threshold": 0.5}, {"threshold": 0.5, "check": False, "embedder": ENGLISH}],
    ids=["check", "embedder"],
)
def test_only_the_same_text_matches_in_a_language_that_is_not_covered(open_cache, options):
    cache = open_cache(**options)
    store(cache, FORGOT, scope=GERMAN)
    miss = cache.get(GERMAN, REWORDED)
    assert (miss.reason, miss.matched_question) == (Reason.LANGUAGE_NOT_COVERED, FORGOT)
    assert "de-DE" in miss.detail
    assert cache.get(GERMAN, "wie setze ich mein passwort zurück").hit


def test_the_multilingual_embedder_matches_rewordings_where_no_check_objects(open_cache):
    cache = open_cache(embedder="multilingual", check=False)
    store(cache, FORGOT, scope=GERMAN)
    assert cache.get(GERMAN, REWORDED).reason == Reason.SIMILAR
    assert cache.get(GERMAN, "Wann kommt mein Paket?").reason == Reason.NO_MATCH
    checked = open_cache(embedder="multilingual", check=MatchCheck(model=False))
    assert checked.get(GERMAN, REWORDED).reason == Reason.LANGUAGE_NOT_COVERED


def test_explain_says_why_each_candidate_passes_or_fails_and_leaves_no_trace(open_cache, sql):
    cache = open_cache(**WORD_CHECK)
    flipped, far = "Can I return unopened earphones online?", "Can I return old shoes online?"
    polite = "Hello, can I return opened earphones online?"
    store(cache, flipped, far, polite)
    best, second, third = cache.explain(ACME, "Can I return opened earphones online?")
    assert (best.question, best.answer, best.passed) == (polite, f"about {polite}", True)
    assert (second.question, second.passed, second.score) == (flipped, False, 0)
    assert "unopened" in second.reason
    assert (third.question, third.score, third.reason) == (far, None, "below the threshold of 0.8")
    cache.flush()
    assert sql("SELECT outcome FROM askonce.counters") == [("stored",)]
    assert sql("SELECT * FROM askonce.paraphrases") == []


def test_explain_agrees_with_get_about_a_repeat(open_cache):
    short = CallableEmbedder("words", bag_of_words, max_chars=40)
    cache = open_cache(**WORDS | {"embedder": short}, verifier=lambda *_: False)
    for question in (STORED, STORED * 2):
        store(cache, question)
        assert cache.get(ACME, question).hit
        assert [(c.question, c.passed) for c in cache.explain(ACME, question)] == [(question, True)]


def test_explain_raises_where_get_would_miss_for_a_failure(open_cache):
    cache = open_cache(**WORDS, verifier=lambda *_: 1 / 0)
    store(cache, STORED)
    with pytest.raises(UnavailableError, match="verifier"):
        cache.explain(ACME, NEAR)


def test_explain_sends_a_personal_question_to_no_embedder(open_cache):
    embedded = []
    embedder = CallableEmbedder("words", lambda text: embedded.append(text) or bag_of_words(text))
    cache = open_cache(**WORDS | {"embedder": embedder})
    with pytest.raises(ValueError, match="personal"):
        cache.explain(ACME, f"{STORED} ann@example.com")
    assert embedded == []
