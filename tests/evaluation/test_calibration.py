import json
import math
from math import comb

import numpy as np
import pytest
from click.testing import CliRunner

from askonce import SemanticCache, UnavailableError, make_scope
from askonce.cli import main
from askonce.embedding import CallableEmbedder
from askonce.evaluation import LabelledPair, Setting, calibrate, html_report, read_pairs
from askonce.evaluation.binomial import most_failures, upper_bound
from askonce.evaluation.cutoff_search import cutoff_ladders, serves
from askonce.evaluation.pairs import Scored
from askonce.matching import MatchCheck
from tests.support import ACME, WORDS, answer, bag_of_words

# "<name> <c>" has a cosine of c with "<name> 1".
ANGLES = CallableEmbedder(
    "angles", lambda text: [cosine := float(text.split()[-1]), math.sqrt(1 - cosine**2)]
)
COSINE = {"embedder": ANGLES, "check": False}
EMBEDDER = ["--embedder", f"{__name__}:ANGLES", "--no-check"]


def pairs(same, different):
    labelled = [(c, True) for c in same] + [(c, False) for c in different]
    return [LabelledPair(f"a{n} 1", f"b{n} {c}", label) for n, (c, label) in enumerate(labelled)]


@pytest.mark.parametrize(("failures", "trials"), [(0, 149), (3, 40), (400, 900)])
def test_the_bound_is_where_so_few_failures_have_the_risk_as_their_chance(failures, trials):
    p = upper_bound(failures, trials, 0.05)
    chance = sum(comb(trials, k) * p**k * (1 - p) ** (trials - k) for k in range(failures + 1))
    assert chance == pytest.approx(0.05, rel=1e-3)
    assert most_failures(trials, p, 0.05) == failures
    assert most_failures(trials, p - 1e-5, 0.05) == failures - 1


def test_it_serves_most_within_what_the_bound_allows():
    # Of 300, one may be served at 2%: the six that 2% of them come to would prove nothing.
    found = calibrate(pairs([0.99, 0.93, 0.91, 0.7], [0.95, 0.92, *[0.5] * 298]), 0.02, **COSINE)
    assert found.setting == Setting(0.93, 0)
    assert (found.chosen.right, found.chosen.wrong) == (0.5, 1 / 300)
    assert 1 / 300 < found.chosen.wrong_at_most <= 0.02


def test_the_budget_holds_for_new_pairs_although_the_setting_is_chosen_on_the_old():
    random, broken = np.random.default_rng(0), 0
    same, different = LabelledPair("a", "b", True), LabelledPair("a", "b", False)
    for _ in range(200):
        scored = [Scored(same, *point, "") for point in random.random((60, 2)) ** 0.5]
        scored += [Scored(different, *point, "") for point in random.random((200, 2))]
        ladders = cutoff_ladders(scored, -1, 0.05)
        rungs = [ladder.best(most_failures(200, 0.1, ladder.risk)) for ladder in ladders]
        threshold, cutoff = max(filter(None, rungs), key=lambda rung: rung.right).setting
        broken += (1 - threshold) * (1 - cutoff) > 0.1
    assert broken <= 0.05 * 200


def test_too_little_data_is_said_with_the_amount_that_would_do():
    found = calibrate(pairs([0.9], [0.5] * 148), 0.02, **COSINE)
    assert (found.chosen, found.different_needed) == (None, 149)
    with pytest.raises(ValueError, match=r"Too little data.* 149 pairs"):
        _ = found.setting
    assert calibrate(pairs([0.9], [0.5] * 149), 0.02, **COSINE).setting == Setting(0.9, 0)
    assert calibrate(pairs([0.9], [0.95, *[0.5] * 148]), 0.02, **COSINE).different_needed > 149


def test_copies_are_no_evidence_and_different_wins():
    [same, different] = pairs([0.9], [0.5])
    relabelled = LabelledPair(different.question_b, different.question_a, True)
    found = calibrate([same, relabelled, *[different] * 500], **COSINE)
    assert (found.same, found.different, found.chosen) == (1, 1, None)


@pytest.mark.parametrize(
    ("given", "problem"),
    [
        (pairs([0.9], [0.95] * 200), "No setting meets 2% wrong"),
        (pairs([], [0.5] * 200), "Add some paraphrases"),
        ([], "Add some paraphrases"),
    ],
)
def test_it_says_when_no_amount_of_such_data_would_do(given, problem):
    found = calibrate(given, **COSINE)
    assert (found.chosen, found.different_needed) == (None, None)
    assert problem in found.problem
    assert problem in html_report(found)


def test_pairs_are_scored_as_the_cache_serves_them(url):
    long = "please tell me about the many ways to return a pair of old and muddy walking shoes"
    given = [
        LabelledPair("How do I return shoes?", "Hello, how do I return shoes?", True),
        LabelledPair("How do I return my boots?", "How do I send back my boots?", True),
        LabelledPair("How do I return red hats?", "How do I return hats?", False),
        LabelledPair("Can I return opened tea?", "Can I return unopened tea?", False),
        LabelledPair("Where is it?", "Where  is it?", False),
        LabelledPair("Is a@example.com known?", "Is a@example.com known?", True),
        LabelledPair(long, long, True),
        LabelledPair(long, f"{long}, thanks", True),
        LabelledPair("Wo ist mein Paket?", "wo ist mein Paket", True, "de"),
        LabelledPair("Wo ist mein Paket?", "Hallo, wo ist mein Paket?", True, "de"),
    ]
    embedder = CallableEmbedder("words", bag_of_words, max_chars=60)
    options = {"embedder": embedder, "check": MatchCheck(model=False)}
    scored = calibrate(given, **options).scored
    seen = set()
    with SemanticCache(1, url=url, **options) as cache:
        scopes = [make_scope("acme", pair.language, str(n)) for n, pair in enumerate(given)]
        for scope, pair in zip(scopes, given, strict=True):
            cache.warm(scope, {pair.question_a: answer()})
        for setting in map(Setting._make, [(0, 0), (0.85, 0), (0, 0.9), (1, 1)]):
            cache.apply_setting("acme", setting)
            hits = [
                cache.get(s, pair.question_b).hit for s, pair in zip(scopes, given, strict=True)
            ]
            assert [serves(setting, each) for each in scored] == hits
            seen.add(tuple(hits))
    assert len(seen) == 4


def test_a_failing_embedder_is_an_error():
    with pytest.raises(UnavailableError, match="embedder"):
        calibrate(pairs([0.9], [0.5]), embedder=CallableEmbedder("down", lambda _: 1 / 0))


def test_the_report_shows_mistakes_with_their_markup_as_text():
    mistake = LabelledPair("<script>x</script> 1", "{{ 7 * 7 }} & 0.99", False)
    page = html_report(calibrate([mistake, *pairs([0.9, 0.1], [0.5] * 300)], **COSINE))
    assert "&lt;script&gt;x&lt;/script&gt; 1" in page
    assert "{{ 7 * 7 }} &amp; 0.99" in page
    assert "b1 0.1" in page
    assert "<script" not in page
    assert page.count("<polyline") == 4


def test_a_bad_row_is_named_by_its_line(tmp_path):
    path = tmp_path / "pairs.csv"
    path.write_text(f"question_a,question_b,same,language\na,b,1,\nc,d,0,{'x' * 300}\n")
    with pytest.raises(ValueError, match="line 3: language"):
        read_pairs(path)


@pytest.fixture
def run(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for name, different in [("enough.csv", 149), ("few.csv", 148)]:
        rows = [f"{p.question_a},{p.question_b},{p.same}" for p in pairs([0.9], [0.5] * different)]
        (tmp_path / name).write_text("\n".join(["question_a,question_b,same", *rows]))
    return lambda *words: CliRunner().invoke(main, ["calibrate", *EMBEDDER, *words])


def test_the_command_needs_no_database_and_exits_with_1_if_the_budget_is_not_met(run, tmp_path):
    met = run("enough.csv", "--json")
    assert json.loads(met.stdout)["chosen"]["setting"] == {"threshold": 0.9, "cutoff": 0}
    assert (met.exit_code, (tmp_path / "calibration.html").exists()) == (0, True)
    unmet = run("few.csv", "--apply", "--tenant", "acme")
    assert unmet.exit_code == 1
    assert "about 149 pairs" in unmet.output
    for words in [(), ("few.csv", "--apply"), ("few.csv", "--report", "few.csv"), ("absent.csv",)]:
        assert run(*words).exit_code == 2


def test_the_command_adds_feedback_applies_the_setting_and_takes_it_back(run, url, sql):
    def hits(question):
        with SemanticCache(0.3, url=url, **COSINE) as cache:
            return cache.get(ACME, question).hit

    with SemanticCache(url=url, **WORDS | COSINE) as cache:
        cache.warm(ACME, {"stored 1": answer()})
        cache.report_wrong(cache.get(ACME, "reported 0.85"))
    where = "--url", url, "--scope", *ACME
    assert run("few.csv", "--feedback", "--apply", *where).exit_code == 0
    sql("DELETE FROM askonce.wrong_pairs")  # the report alone would block both
    assert (hits("far 0.89"), hits("near 0.9")) == (False, True)
    assert run("--reset", *where).exit_code == 0
    assert hits("far 0.89")
