import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from askonce.matching import MatchCheck, scoring

VETOED = [
    ("Is 100 Mb enough?", "Is 100 MB enough?", "letter case"),
    ("Is 5 mW a lot?", "Is 5 MW a lot?", "letter case"),
    ("What does git branch -d do?", "What does git branch -D do?", "letter case"),
    ("What does %m print?", "What does %M print?", "letter case"),
    *(
        (f"What does {x} do in PHP?", f"What does {y} do in PHP?", "identifier")
        for x, y in [("==", "==="), ("!=", "!=="), ("&", "&&"), ("/", "//"), ("*", "**")]
    ),
    ("Do I need a type A plug?", "Do I need a type I plug?", "number"),
    ("Is hepatitis A contagious?", "Is hepatitis contagious?", "identifier"),
    ("What does plan A cover?", "What does the plan cover?", "identifier"),
    ("Do you ship to the US?", "Do you ship to us?", "name"),
    ("Has my plan been cancelled?", "Will my plan be cancelled?", "tense"),
    ("Was my card charged?", "Is my card going to be charged?", "tense"),
    ("Who is the CEO of Apple?", "Who was the CEO of Apple?", "tense"),
    ("Is the site down?", "Was the site down?", "tense"),
    ("Do orders over $50 ship free?", "Do orders of $50 ship free?", "qualifier"),
    ("Will it arrive by Monday?", "Will it arrive on Monday?", "qualifier"),
    ("Can I return opened earphones?", "Can I return unopened earphones?", "opposites"),
    ("How do I enable 2FA?", "How do I disable 2FA?", "opposites"),
    ("Flights from London to Paris", "Flights from Paris to London", "roles swapped"),
    ("What is 1+1?", "What is 21+1?", "number"),
    ("Can I park here?", "Can't I park here?", "negation"),
    ("Which rooms have a bath?", "Which rooms dont have a bath?", "negation"),
    ("Can I fly with a visa?", "Can I fly without a visa?", "negation"),
    ("Is the fare refundable?", "Is the fare non-refundable?", "negation"),
    ("The app opens but does not sync", "The app does not open but syncs", "negation"),
    ("What is database normalization?", "What is database denormalization?", "opposites"),
    ("How do I import contacts?", "How do I export contacts?", "opposites"),
    ("Can I eat before surgery?", "Can I eat after surgery?", "opposites"),
    ("What does my employer pay?", "What does my employee pay?", "opposites"),
    ("How do I log in?", "How do I log out?", "direction"),
    ("Are there trains to Oslo?", "Are there trains from Oslo?", "direction"),
    ("A table for four people", "A table for 5 people", "number"),
    ("What is the second tallest tower?", "What is the tallest tower?", "number"),
    ("What is new in Python 3.10?", "What is new in Python 3.1?", "number"),
    ("Is -5 degrees too cold for concrete?", "Is 5 degrees too cold for concrete?", "number"),
    ("Who won the cup in 2018?", "Who won the cup?", "number"),
    ("Are you open on Monday?", "Are you open on Sunday?", "date"),
    ("Is it warm in May?", "Is it warm in March?", "date"),
    ("Are you open on 03/04/2027?", "Are you open on 04/03/2027?", "roles swapped"),
    ("What is 5 kg in stone?", "What is 5 lbs in stone?", "unit"),
    ("Can I withdraw $500?", "Can I withdraw €500?", "unit"),
    ("Is there a train at 7am?", "Is there a train at 7pm?", "unit"),
    ("What does error E102 mean?", "What does error E120 mean?", "identifier"),
    ("How do I read a file in C++?", "How do I read a file in C#?", "identifier"),
    ("What does rm -r do?", "What does rm -f do?", "identifier"),
    ("What is 6*3?", "What is 6+3?", "identifier"),
    ("What is (2+3)*4?", "What is 2+3*4?", "identifier"),
    ("What does ?? do in Swift?", "What does ?. do in Swift?", "identifier"),
    ("What does 🙂 mean?", "What does 🙃 mean?", "identifier"),
    ("What does ᚠᛖᛟ mean?", "What does ᚦᛟᚱ mean?", "name"),
    ("what is the capital of austria", "what is the capital of australia", "name"),
    ("What is the capital of Niger?", "What is the capital of Nigeria?", "name"),
    ("How do I sort in Java?", "How do I sort in JavaScript?", "name"),
    ("how do i back up mysql", "how do i back up mssql", "name"),
    ("Flights from London to Paris", "Flights to London from Paris", "roles swapped"),
    ("Can a tenant sue a landlord?", "Can a landlord sue a tenant?", "roles swapped"),
    ("I owe my friend money", "My friend owes me money", "roles swapped"),
    ("Is a square a rectangle?", "Is a rectangle a square?", "roles swapped"),
    ("Does Acme own Globex?", "Is Acme owned by Globex?", "roles swapped"),
    ("Room for 2 adults and 3 children", "Room for 3 adults and 2 children", "roles swapped"),
    ("What is 5-3?", "What is 3-5?", "roles swapped"),
    ("Who beat Ali?", "Who did Ali beat?", "roles swapped"),
    ("How do I cancel my order?", "How do I cancel my last order?", "qualifier"),
    ("what is hepatitis", "what is hepatitis a", "identifier"),
    ("Can I wear a helmet?", "Do I have to wear a helmet?", "one says"),
    ("Do I need a visa and a permit?", "Do I need a visa or a permit?", "one says"),
    ("When was Chopin born?", "Where was Chopin born?", "one asks"),
]
DIFFERENT = [
    ("How do I install the driver?", "How do I reinstall the driver?"),
    ("How do I close my account?", "How do I close my business account?"),
    ("How do I reset my password?", "How do I reset my password on Android?"),
    ("Can I return items?", "Can I return sale items?"),
    ("How do I change my password?", "How do I change my username?"),
    ("How do you say hello in Welsh?", "How do you say thanks in Welsh?"),
]
SAME_WORDS = [
    ("How do I reset my password?", "How do I **reset** my password??"),
    ("Where is my order? It is late", "Where is my order... It is late!!"),
    ("Is hepatitis A contagious?", "is hepatitis a contagous"),
    ("Is hepatitis A contagious?", "IS HEPATITIS A CONTAGIOUS PLEASE"),
    ("Do you ship to US addresses?", "do you ship to us adresses"),
    ("When did World War I end?", "when did world war 1 end"),
    ("Is it open at 5pm?", "Is it open at 5:00 pm? Thank you kindly."),
    ("How do I reset my password?", "how do i reset my pasword"),
    ("How do I track my parcel?", "HWO DO I TRAKC MY PARCLE"),
    (
        "How do I reset my password?",
        "Hi, could you please tell me how to reset my password? Thanks!",
    ),
    ("What is the fee if I do not cancel?", "What's the fee if I don't cancel?"),
    ("Is there a table for twenty-one people?", "Is there a table for 21 people?"),
    ("Is there a two-year warranty?", "Is there a 2 year warranty?"),
    ("Can I borrow 2 million yen?", "Can I borrow 2,000,000 yen?"),
    ("Can I check a 23kg bag?", "Can I check a 23 kilogram bag?"),
    ("Can I withdraw $500?", "Can I withdraw 500 dollars?"),
    ("How do I set up e-mail?", "How can I setup email?"),
    ("How do I enable 2FA?", "How do I enable two-factor authentication?"),
    ("Can I change the colour?", "Can I change the color?"),
]
REWORDED = [
    ("How do I reset my password?", "What are the steps to reset my password?"),
    ("How much does shipping cost?", "What is the price of shipping?"),
    ("Can I return opened earphones?", "Can I send back earphones that I have opened?"),
    ("Flights from London to Paris", "Flights to Paris from London"),
    ("Which is faster, rail or road?", "Which is faster, road or rail?"),
    ("How does rugby differ from soccer?", "How does soccer differ from rugby?"),
    ("When did Chopin die?", "In what year did Chopin die?"),
    ("Who wrote Middlemarch?", "Who is the author of Middlemarch?"),
]
# The language, a stored question, a message that asks the same, and one that does not.
MESSAGES = [
    (
        "en",
        "How do I reset my password?",
        "I can't log in. How do I reset my password?",
        "How do I reset my password? And how do I change my username?",
    ),
    (
        "en",
        "Do you deliver to Ireland?",
        "Dear team,\nDo you deliver to Ireland?\nKind regards,\nAnna Berg",
        "Dear team,\nDo you deliver to Iceland?\nKind regards,\nAnna Berg",
    ),
    (
        "de",
        "Wie aktiviere ich die Benachrichtigungen?",
        "Wie kann ich Benachrichtigungen einschalten?",
        "Wie deaktiviere ich die Benachrichtigungen?",
    ),
    (
        "es",
        "¿Hay trenes de Madrid a Córdoba?",
        "hola hay algun tren de madrid a cordoba",
        "¿Hay trenes de Córdoba a Madrid?",
    ),
    ("zh", "怎么修改收货地址？", "收货地址如何更改", "怎么删除收货地址？"),
]
POLICY = "Our handbook covers travel, expenses and leave in some detail. " * 480


@pytest.fixture(scope="module", params=[False, True], ids=["words", "model"])
def check(request):
    check = MatchCheck(model=request.param)
    check.load()
    return check


def judge(check, a, b, **options):
    verdict = check.judge(a, b, language="en", **options)
    assert check.judge(b, a, language="en", **options) == verdict
    return verdict


@pytest.mark.parametrize(("a", "b", "reason"), VETOED)
def test_a_flip_is_vetoed_at_any_cutoff(check, a, b, reason):
    verdict = judge(check, a, b, cutoff=0)
    assert (verdict.passed, verdict.score) == (False, 0)
    assert verdict.reason.startswith(reason)


@pytest.mark.parametrize(("a", "b"), DIFFERENT)
def test_a_close_question_that_asks_something_else_misses(check, a, b):
    assert not judge(check, a, b).passed


@pytest.mark.parametrize(("a", "b"), SAME_WORDS)
def test_spelling_and_courtesy_do_not_matter(check, a, b):
    verdict = judge(check, a, b)
    assert (verdict.passed, verdict.reason) == (True, "the same words")


@pytest.mark.parametrize(("a", "b"), REWORDED)
def test_the_model_passes_a_rewording(a, b):
    assert judge(MatchCheck(model=True), a, b).passed


@pytest.mark.parametrize(("language", "stored", "same", "different"), MESSAGES)
def test_the_model_reads_messages_as_people_type_them(language, stored, same, different):
    check = MatchCheck(model=True)
    assert check.judge(same, stored, language=language).passed
    assert not check.judge(different, stored, language=language).passed


def test_the_word_check_lets_only_when_where_or_who_stand_for_a_kind_of_answer():
    check = MatchCheck(model=False)
    assert judge(check, "Where was Chopin born?", "What city was Chopin born in?").passed
    assert not judge(check, "How do I cancel?", "What happens if I cancel?").passed


@pytest.mark.parametrize(
    ("a", "b"),
    [
        ("Can I change my flight?", "Can I cancel my flight?"),
        ("Who directed Alien?", "Who produced Alien?"),
        ("How do I cancel my membership?", "What happens if I cancel my membership?"),
    ],
)
def test_the_model_refuses_what_no_rule_names(a, b):
    verdict = judge(MatchCheck(model=True), a, b)
    assert verdict.score > 0
    assert not verdict.passed


def test_only_a_single_list_may_be_reordered_freely(check):
    same_list = "the same list in another order"
    assert judge(check, "Is it tea or coffee?", "Is it coffee or tea?").reason == same_list
    regrouped = judge(check, "Is it tea and cake or pie?", "Is it tea and pie or cake?")
    assert regrouped.reason != same_list


def test_is_and_was_are_alike_for_a_settled_fact(check):
    a, b = (f"Who {verb} the first president of Ghana?" for verb in ("is", "was"))
    assert judge(check, a, b, cutoff=0).passed


def test_the_cutoff_is_the_lowest_score_that_passes(check):
    score = judge(check, *REWORDED[1], cutoff=0).score
    assert 0 < score < 1
    assert judge(check, *REWORDED[1], cutoff=score).passed
    assert not judge(check, *REWORDED[1], cutoff=score + 1e-6).passed


def test_candidates_multiply_the_odds_that_the_model_must_show():
    cutoffs = [MatchCheck(model=True).cutoff_among(count, 0.75) for count in (1, 2, 3)]
    assert cutoffs == pytest.approx([3 / 4, 6 / 7, 9 / 10])
    assert MatchCheck(model=False).cutoff_among(3, 0.75) == 0.75


def test_in_a_crowd_a_distant_candidate_must_score_higher_than_a_near_one():
    check = MatchCheck(model=True)
    assert check.cutoff_among(1, 0.75, similarity=0.6) == pytest.approx(0.75)
    assert check.cutoff_among(3, 0.75, similarity=0.95) == pytest.approx(9 / 10)
    assert check.cutoff_among(3, 0.75, similarity=0.4) == pytest.approx(27 / 28)


def test_a_long_email_matches_its_question_and_no_other():
    email = (
        "Dear team,\n\nI hope that you are all keeping well. I have shopped with you for years, "
        "and your staff have always been very kind to me. I looked through your help pages this "
        "morning but could not find what I was after, so I thought that I would write.\n\n{}\n\n"
        "Thank you very much for your time, and have a lovely weekend.\n\nKind regards,\nAnna Berg"
    )
    stored = email.format("How can I change the delivery address of my order?")
    check = MatchCheck(model=True)
    assert judge(check, stored, "How do I change my order's delivery address?").passed
    assert judge(check, stored, email.format("How do I edit my order's delivery address?")).passed
    assert not judge(check, stored, "How do I change my order's billing address?").passed
    assert not judge(check, stored, email.format("How can I change the delivery date?")).passed


def test_pairs_that_words_and_cosine_settle_never_reach_the_model(monkeypatch):
    asked = []
    monkeypatch.setattr(scoring, "same_log_odds", lambda *pair: asked.append(pair))
    check = MatchCheck(model=True)
    unrelated = (
        "Can I change the address of an open order?",
        "Can I change the size of an open order?",
    )
    for a, b, *_ in VETOED + SAME_WORDS:
        judge(check, a, b)
    assert not judge(check, *unrelated, similarity=0.6, cutoff=0.99).passed
    assert asked == []
    check.judge(*unrelated, language="en", similarity=0.6, cutoff=0)
    assert len(asked) == 1


def test_skipping_the_large_model_never_changes_a_verdict():
    check, reasons = MatchCheck(model=True), set()
    for a, b, *_ in REWORDED + DIFFERENT:
        true_score = judge(check, a, b, cutoff=0).score
        for cutoff in (0.5, 0.8, 0.93, 0.97):
            verdict = judge(check, a, b, cutoff=cutoff)
            assert verdict.passed == (true_score >= cutoff), (a, b, cutoff)
            reasons.add(verdict.reason.partition(" that ")[0])
    assert {"the small model doubts", "the small model finds", "the model finds"} <= reasons


def test_the_small_model_is_not_asked_about_another_language_in_an_english_scope(monkeypatch):
    asked = []
    monkeypatch.setattr(scoring, "guessed_log_odds", lambda *pair: asked.append(pair))
    check = MatchCheck(model=True)
    assert not judge(check, "Как отменить заказ?", "Как изменить заказ?", similarity=0.97).passed
    judge(check, "Wie storniere ich die Bestellung?", "Wie ändere ich die Bestellung?", cutoff=0)
    assert asked == []
    judge(check, "How do I cancel the order?", "How do I change the order?", cutoff=0)
    assert asked


def test_a_long_shared_start_does_not_hide_a_different_end(check):
    assert not judge(check, POLICY + "Can I claim a taxi?", POLICY + "Can I claim a hotel?").passed
    assert judge(check, POLICY + "Can I claim a hotel?", POLICY + "Can I claim a hotle?").passed


def test_a_long_shared_middle_does_not_hide_a_different_start(check):
    a, b = (
        f"Can I claim a {x}? {POLICY} Be {y}." for x, y in [("taxi", "brief"), ("bus", "short")]
    )
    assert not judge(check, a, b).passed


def test_long_texts_that_differ_throughout_miss(check):
    verdict = judge(check, POLICY, POLICY.replace("covers", "treats"), cutoff=0)
    assert not verdict.passed
    assert "too long" in verdict.reason


@pytest.mark.parametrize("language", ["en", "en-US", "EN_gb", "English", "eng"])
def test_english_is_covered_however_it_is_named(language):
    assert MatchCheck().covers(language)


@pytest.mark.parametrize(
    ("model", "language"), [(False, "pt_BR"), (False, "Japanese"), (True, "enm"), (True, "")]
)
def test_a_language_that_is_not_covered_matches_only_the_same_text(model, language):
    check = MatchCheck(model=model)
    assert not check.covers(language)
    assert check.judge("Onde fica a loja?", "onde fica a  loja", language=language).passed
    verdict = check.judge(*SAME_WORDS[0], language=language, cutoff=0)
    assert not verdict.passed
    assert repr(language) in verdict.reason


def test_the_model_is_on_by_default_and_changes_the_identity():
    assert MatchCheck().identity == MatchCheck(model=True).identity
    assert MatchCheck().identity != MatchCheck(model=False).identity


def test_threads_get_the_same_verdicts(check):
    pairs = REWORDED + DIFFERENT
    with ThreadPoolExecutor(4) as pool:
        together = list(pool.map(lambda pair: check.judge(*pair, language="en"), pairs))
    assert together == [check.judge(*pair, language="en") for pair in pairs]


def test_the_base_install_has_the_word_check_and_names_the_missing_extra():
    program = """
import sys
sys.modules.update(dict.fromkeys(["onnxruntime", "onnx", "tokenizers", "huggingface_hub"]))
from askonce.errors import SetupError
from askonce.matching import MatchCheck
assert "wordfreq" not in sys.modules
check = MatchCheck()
check.load()
print(check.identity[:5], check.judge("my pasword", "my password", language="en").passed)
try:
    MatchCheck(model=True).load()
except SetupError as error:
    print(error)
"""
    output = subprocess.check_output([sys.executable, "-c", program], text=True)
    assert output.startswith("words True\n")
    assert "askonce[models]" in output


PIECES = "not to from by and or , a the is my cat cats dog 1 2 million k $ - + 's what in ² \0 ٣"
TEXTS = st.text(max_size=30) | st.lists(st.sampled_from(PIECES.split()), max_size=9).map(" ".join)


@settings(max_examples=500)
@given(TEXTS, TEXTS)
def test_any_two_texts_get_one_verdict_in_either_order(a, b):
    assert 0 <= judge(MatchCheck(model=False), a, b).score <= 1


@pytest.mark.parametrize(
    ("a", "b"),
    [
        ("What is a notary?", "What does a notary do?"),
        ("Who is the mayor of Lyon?", "Who was the mayor of Lyon?"),
        ("Am I charging?", "Am I charged?"),
        ("What is the largest city in Peru?", "What are the largest cities in Peru?"),
        ("What is the derivative of tan x?", "What is the derivative of tanh x?"),
        ("How do I upgrade pip?", "How do I upgrade pipx?"),
        ("How do I delete my address?", "How do I delete my addresses?"),
        ("What does DHCP do?", "What does HDCP do?"),
    ],
)
def test_a_small_change_that_can_matter_is_never_taken_for_the_same_words(check, a, b):
    assert judge(check, a, b).reason != "the same words"
