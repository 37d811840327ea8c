"""Reports that also block rewordings, hit ids, distinct terms, and explaining by an entry's id."""

import psycopg
import pytest

from askonce import Reason, SemanticCache
from askonce.embedding import CallableEmbedder
from askonce.errors import UnknownIdError
from askonce.matching import MatchCheck
from askonce.semantic.restrictions.terms import Terms
from tests.support import ACME, GLOBEX, WORDS, answer, bag_of_words

pytestmark = pytest.mark.usefixtures("share_everything")

BUSINESS, ENTERPRISE = "how much is the business plan", "how much is the enterprise plan"
ACME_V2 = ("acme", "en", "v2")
LOOSE = WORDS | {"threshold": 0.7}


def store(cache, *scopes, question=BUSINESS, **options):
    for scope in scopes:
        assert cache.warm(scope, {question: answer(f"About: {question}")}, **options)


def insert_reports(sql, pairs):
    sql(
        """INSERT INTO askonce.wrong_pairs
        SELECT 'acme', gen_random_uuid(), 'default', 'en', * FROM unnest(%s::text[], %s::text[])""",
        *map(list, zip(*pairs, strict=True)),
    )


def test_a_report_blocks_rewordings_at_once_and_spares_true_ones(open_cache):
    one, another = open_cache(**LOOSE), open_cache(**LOOSE)
    store(one, ACME, GLOBEX)
    wrong, right = f"hi {ENTERPRISE}", f"hi {BUSINESS}"
    assert [result.hit for result in another.get_many(ACME, [wrong, right])] == [True, True]
    another.flush()
    assert one.report_wrong(one.get(ACME, ENTERPRISE)) == "blocked"

    assert another.get(ACME, right).reason == Reason.KNOWN_PARAPHRASE
    assert another.get(ACME, f"{BUSINESS} please").reason == Reason.SIMILAR
    assert another.get(GLOBEX, wrong).hit
    miss = another.get(ACME, wrong)
    assert (miss.reason, miss.matched_question) == (Reason.REPORTED_WRONG, BUSINESS)
    assert another.put(miss, answer("Ask sales."))
    assert one.get(ACME, ENTERPRISE).answer == "Ask sales."

    one.invalidate_all()
    store(one, ACME_V2, question=f"{ENTERPRISE} please")
    assert another.get(ACME_V2, right).reason == Reason.REPORTED_WRONG
    assert another.get(ACME_V2, wrong).hit


@pytest.mark.parametrize(
    "check", [True, MatchCheck(model=False), False], ids=["model", "words", "none"]
)
def test_the_bundled_embedder_knows_rewordings_with_other_words(url, sql, check):
    reworded = ["What does the {} plan cost?", "hi how much is the {} plan", "{} plan price?"]
    with SemanticCache(0.6, url=url, check=check) as cache:
        if check:
            cache.apply_setting("acme", (0.6, 0))  # whatever the check thinks of these
        store(cache, ACME)
        asked = [each.format(plan) for plan in ("business", "enterprise") for each in reworded]
        before = [result.hit for result in cache.get_many(ACME, asked)]
        insert_reports(sql, [(ENTERPRISE, BUSINESS)])
        after = [result.hit for result in cache.get_many(ACME, asked)]
    assert any(before[:3])
    assert any(before[3:])
    assert after == [*before[:3], False, False, False]


def test_a_synonym_of_the_telling_word_is_blocked_and_other_subjects_are_not(url):
    with SemanticCache(0.6, url=url, check=False) as cache:
        store(cache, ACME, question="how do I cancel my subscription")
        store(cache, ACME_V2, question="how do I change my password")
        cache.report_wrong(cache.get(ACME, "how do I cancel my order"))
        assert cache.get(ACME, "how can I cancel my purchase").reason == Reason.REPORTED_WRONG
        assert cache.get(ACME, "how can I end my subscription").hit
        assert cache.get(ACME_V2, "how can I set a new password").hit


@pytest.mark.parametrize(
    ("stored", "asked"),
    [
        ("trains from york to leeds", "trains from leeds to york"),
        ("what does git branch -d do", "what does git branch -D do"),
        ("商务版多少钱", "企业版多少钱"),
    ],
)
def test_the_words_decide_where_callers_bring_vectors_that_show_no_difference(url, stored, asked):
    with SemanticCache(0.9, url=url, check=False) as cache:
        store(cache, ACME, question=stored, vectors=[[1, 0]])
        cache.report_wrong(cache.get(ACME, asked, vector=[1, 0]))
        assert cache.get(ACME, f"hi {asked}", vector=[1, 0]).reason == Reason.REPORTED_WRONG
        assert cache.get(ACME, f"hi {stored}", vector=[1, 0]).hit


def test_only_a_few_of_many_reports_are_embedded_and_a_deleted_one_stops_holding(url, sql):
    embedded = []
    counting = CallableEmbedder("words", lambda text: embedded.append(text) or bag_of_words(text))
    with SemanticCache(url=url, timeout_s=30, **LOOSE | {"embedder": counting}) as cache:
        store(cache, ACME)
        assert cache.get(ACME, f"hi {ENTERPRISE}").hit
        assert embedded == [BUSINESS, f"hi {ENTERPRISE}"]
        others = [(f"how much is the p{n} plan", BUSINESS) for n in range(10_000)]
        insert_reports(sql, [*others[:5_000], (ENTERPRISE, BUSINESS), *others[5_000:]])
        assert cache.get(ACME, f"hi {ENTERPRISE}").reason == Reason.REPORTED_WRONG
        assert cache.get(ACME, f"hi {BUSINESS}").hit
        assert len(embedded) < 25
        sql("DELETE FROM askonce.wrong_pairs WHERE question = %s", ENTERPRISE)
        assert cache.get(ACME, f"hi {ENTERPRISE}").hit


def test_a_pair_misses_if_the_embedder_fails_on_a_report(url, sql):
    def embed(text):
        return 1 / 0 if text == ENTERPRISE else bag_of_words(text)

    with SemanticCache(url=url, **LOOSE | {"embedder": CallableEmbedder("words", embed)}) as cache:
        store(cache, ACME)
        insert_reports(sql, [(ENTERPRISE, BUSINESS)])
        assert cache.get(ACME, f"hi {ENTERPRISE}").reason == Reason.CHECK_UNAVAILABLE


def test_a_hit_is_reported_by_its_id_from_another_instance_and_only_in_its_tenant(open_cache):
    one, another = open_cache(**LOOSE), open_cache(check=False)
    store(one, ACME, GLOBEX, context={"system": "Be brief."})
    first = one.get(ACME, ENTERPRISE, context={"system": "Be brief."})
    one.flush()
    again = one.get(ACME, ENTERPRISE, context={"system": "Be brief."})
    assert (again.reason, again.hit_id) == (Reason.KNOWN_PARAPHRASE, first.hit_id)
    with pytest.raises(UnknownIdError, match="'globex' has no hit"):
        another.report_wrong(first.hit_id, tenant="globex")
    with pytest.raises(ValueError, match="does not belong"):
        another.report_wrong(first, tenant="globex")
    assert [another.report_wrong(first.hit_id, tenant="acme") for _ in "12"] == ["blocked"] * 2
    miss = one.get(ACME, f"hi {ENTERPRISE}", context={"system": "Be brief."})
    assert (miss.reason, miss.hit_id) == (Reason.REPORTED_WRONG, None)
    assert len(one.labelled_pairs()) == 1


def test_sql_reports_a_hit_purges_a_repeat_and_refuses_unknown_ids(url, sql):
    def report(hit_id, namespace="default"):
        return sql("SELECT askonce.report_wrong(%s, 'acme', %s)", namespace, hit_id)[0][0]

    with SemanticCache(url=url, **LOOSE) as cache:
        for repeat in (BUSINESS, f"{BUSINESS.capitalize()}?"):
            store(cache, ACME)
            hit = cache.get(ACME, repeat)
            cache.flush()
            for unknown in (f"{hit.entry_id}-{'0' * 16}", f"{'9' * 19}-0", "nonsense", None):
                with pytest.raises(psycopg.errors.NoDataFound, match="has no hit"):
                    report(unknown)
            with pytest.raises(psycopg.errors.NoDataFound):
                report(hit.hit_id, "elsewhere")
            assert report(hit.hit_id) == "purged"
            assert cache.get(ACME, BUSINESS).reason == Reason.NO_MATCH
        store(cache, ACME)
        hit = cache.get(ACME, ENTERPRISE)
        cache.flush()
        assert report(hit.hit_id) == "blocked"
        assert cache.get(ACME, ENTERPRISE).detail == "this pair was reported as wrong"
        assert cache.get(ACME, f"hi {BUSINESS}").hit
        cache.invalidate_all()
        with pytest.raises(psycopg.errors.NoDataFound, match="until its entry"):
            report(hit.hit_id)


def test_terms_hold_at_once_over_remembered_verdicts_until_the_tenant_is_erased(open_cache, sql):
    one, another = open_cache(**LOOSE), open_cache(**LOOSE)
    store(one, ACME, GLOBEX)
    assert another.get(ACME, ENTERPRISE).hit
    another.flush()
    one.set_distinct_terms("acme", ["Business", "Enterprise"])
    assert another.distinct_terms("acme") == ["Business", "Enterprise"]
    miss = another.get(ACME, ENTERPRISE)
    assert miss.reason == Reason.DIFFERENT_QUESTION
    assert miss.detail == "distinct terms: 'Enterprise' / 'Business'"
    assert not another.get(ACME, "how much is the plan").hit
    assert another.get(ACME, f"hi {BUSINESS}").hit
    assert another.get(GLOBEX, ENTERPRISE).hit

    sql("SELECT askonce.set_distinct_terms('default', 'acme', ARRAY['hi'])")
    assert [another.get(ACME, q).hit for q in (ENTERPRISE, f"hi {BUSINESS}")] == [True, False]
    one.report_wrong(one.get(ACME, ENTERPRISE))
    assert not another.get(ACME, ENTERPRISE).hit
    one.erase_tenant("acme")
    assert one.distinct_terms("acme") == []
    store(one, ACME)
    assert [another.get(ACME, q).hit for q in (ENTERPRISE, f"hi {BUSINESS}")] == [True, True]


@pytest.mark.parametrize(
    ("text", "named"),
    [
        ("is PRO's price a problem?", ["Pro"]),
        ("my profile, and a repro", []),
        ("pro  max or Pro?", ["Pro Max", "Pro"]),
        ("the pay as you go plan", ["pay-as-you-go"]),
        ("C# or C++", ["C#", "C++"]),
        ("请问企业版pro多少钱", ["企业版", "Pro"]),
        ("тариф БИЗНЕС, не бизнесмен", ["Бизнес"]),
        ("GROSS oder ｐｒｏ", ["groß", "Pro"]),
        ("İŞ paketi", ["iş"]),
        ("प्रोफ़ाइल", []),
        ("प्रो प्लान", ["प्रो"]),
    ],
)
def test_terms_are_whole_words_in_any_case_and_script(text, named):
    latin = ["Pro", "Max", "Pro Max", "pay-as-you-go", "C", "C#", "C++", "groß", "iş"]
    assert Terms([*latin, "企业版", "Бизнес", "प्रो"]).named_in(text) == named


def test_without_a_check_terms_must_not_swap_places_and_bad_ones_are_refused(url, sql):
    with SemanticCache(url=url, **WORDS) as cache:
        cache.set_distinct_terms("acme", ["Pro", "Max"])
        store(cache, ACME, question="move from pro to max")
        assert not cache.get(ACME, "move from max to pro").hit
        for terms in ("Pro", [" "], ["?!"], [1], ["x" * 257], map(str, range(10_001))):
            with pytest.raises(ValueError, match="term"):
                cache.set_distinct_terms("acme", terms)
        for terms in ("NULL", "'{a,NULL}'", "ARRAY[' ']", "'{{a},{b}}'"):
            with pytest.raises(psycopg.errors.InvalidParameterValue):
                sql(f"SELECT askonce.set_distinct_terms('default', 'acme', {terms})")
        assert cache.distinct_terms("acme") == ["Pro", "Max"]
        cache.set_distinct_terms("acme", [])
        assert cache.get(ACME, "move from max to pro").hit


def test_explain_takes_the_scope_and_context_from_an_entry(open_cache):
    cache = open_cache(**LOOSE)
    store(cache, ACME, context="a long system prompt")
    id = cache.get(ACME, BUSINESS, context="a long system prompt").entry_id
    assert cache.explain(ACME, ENTERPRISE) == []
    for where in ("acme", ACME):
        [near] = cache.explain(where, ENTERPRISE, entry_id=id)
        assert (near.entry_id, near.passed) == (id, True)
    [far] = cache.explain("acme", "plan a trip", entry_id=id)
    assert (far.passed, far.reason) == (False, "below the threshold of 0.7")
    assert 0 < far.similarity < 0.5
    for where in ("globex", ACME_V2):
        with pytest.raises(UnknownIdError, match="no live entry"):
            cache.explain(where, ENTERPRISE, entry_id=id)
    with pytest.raises(ValueError, match="stored with the embedder 'words'"):
        open_cache(check=False).explain("acme", ENTERPRISE, entry_id=id)
