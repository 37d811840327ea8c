"""Material must be equal. These tests run no model, so they show what holds at any cutoff."""

import pytest

from askonce.matching import MatchCheck, nearly_exact
from askonce.matching.excerpt import excerpts

LOOP = "What does this print?\nfor i in range(3):\n    x = i\n{}print(x)"
YAML = "Is this valid?\nserver:\n  port: 80\n{}debug: true"
SPACING_OR_CASE = [
    (LOOP.format(""), LOOP.format("    ")),
    (YAML.format(""), YAML.format("  ")),
    ("if a:\n  b\nc", "if a:\n  b\n  c"),
    ("What is len('a  b')?", "What is len('a b')?"),
    ('How long is "a  b"?', 'How long is "a b"?'),
    ("Why does ```\nif a:\n  b\n``` fail?", "Why does ```\nif a:\nb\n``` fail?"),
    ("What does `ls Docs` list?", "What does `ls docs` list?"),
    ("Fix the grammar: i am here", "Fix the grammar: I am here."),
]
OTHER_MATERIAL = [
    ("en", 'Translate "I bought a car" into French', 'Translate "I purchased a car" into French'),
    ("en", "Translate I bought a car into French", "How do you say I bought the car in French?"),
    ("en", "Correct this: she go to work", "Correct this: she goes to work"),
    ("en", "Can you proofread this? We was late.", "Can you proofread this? We were late."),
    ("en", "We was very late - is that grammatical?", "We were very late - is that grammatical?"),
    ("en", "How do you spell recieve?", "How do you spell receive?"),
    ("en", "Is definately spelled correctly?", "Is definitely spelled correctly?"),
    ("en", "How many letters are in colour?", "How many letters are in color?"),
    ("en", 'Replace "cat" with "dog"', 'Replace "dog" with "cat"'),
    ("en", "What does sorted(names) return?", "What does sorted(name) return?"),
    ("en", "Is debug = False safe?", "Is debug = false safe?"),
    ("en", "What does [0-9]+ match?", "What does [0-9+] match?"),
    ("en", 'What does cd "$DIR" do?', "What does cd '$DIR' do?"),
    ("de", "Übersetze: Ich kaufe ein Auto", "Übersetze: Ich kaufe einen Wagen"),
    ("es", "¿Cómo se dice tengo frío en inglés?", "¿Cómo se dice hace frío en inglés?"),
    ("fr", "Que veut dire « chez moi » ?", "Que veut dire « chez soi » ?"),
    ("zh", "我很高兴用英语怎么说", "我很开心用英语怎么说"),
    ("ja", "「橋」の意味は？", "「箸」の意味は？"),
]
OTHER_SYMBOLS = [
    ("de", "Gilt das für 2 Personen?", "Gilt das für drei Personen?"),
    ("de", "Wer gewann die WM 2018?", "Wer gewann die WM?"),
    ("ar", "هل يصل خلال ٣ أيام؟", "هل يصل خلال 5 أيام؟"),
    ("zh", "2个大人3个孩子多少钱", "3个大人2个孩子多少钱"),
    ("es", "¿Qué incluye el plan A?", "¿Qué incluye el plan B?"),
    ("ru", "Сколько будет 6*3?", "Сколько будет 6+3?"),
    ("fr", "Que fait rm -r ?", "Que fait rm -f ?"),
    ("en", "I am stuck. What is error E102?", "No luck so far. What is error E120?"),
]
NO_VETO = [
    ("en", 'Translate "the door is open" into French', "Put this into French: the door is open"),
    ("en", "How do you spell necessary? Thanks!", "What is the spelling of necessary?"),
    ("en", 'What does "Pending" mean?', "what does pending mean"),
    (
        "en",
        LOOP.format(""),
        LOOP.format("").replace("What does this print?", "Tell me the output:"),
    ),
    ("en", "Quick question: what's my plan's limit?", "What is the limit of my plan?"),
    ("en", "I can't log in. How do I reset my password?", "How do I reset my password?"),
    ("en", "Hi,\nDo you ship abroad?\nBest,\nTom", "Hello,\nDo you ship abroad?\nThanks,\nAnna"),
    ("de", "Gilt das für 2 Personen?", "Gilt das für zwei Personen?"),
    ("ar", "هل يصل خلال ٣ أيام؟", "هل سيصل خلال 3 أيام؟"),
]


def veto(language, a, b):
    check = MatchCheck(model=True)
    assert check.veto(a, b, language=language) == check.veto(b, a, language=language)
    return check.veto(a, b, language=language)


@pytest.mark.parametrize(("a", "b"), SPACING_OR_CASE)
@pytest.mark.parametrize("model", [False, True])
def test_spacing_and_case_count_inside_material(a, b, model):
    assert not nearly_exact(a, b)
    verdict = MatchCheck(model=model).judge(a, b, language="en", cutoff=0)
    assert not verdict.passed
    assert verdict.reason.startswith("the material differs")


@pytest.mark.parametrize(("language", "a", "b"), OTHER_MATERIAL)
def test_other_material_is_vetoed(language, a, b):
    assert veto(language, a, b).startswith("the material differs")


@pytest.mark.parametrize(("language", "a", "b"), OTHER_SYMBOLS)
def test_another_number_or_identifier_is_vetoed_in_any_language(language, a, b):
    assert veto(language, a, b).startswith(("number", "identifier"))


@pytest.mark.parametrize(("language", "a", "b"), NO_VETO)
def test_the_request_and_the_small_talk_may_change(language, a, b):
    assert veto(language, a, b) is None


def test_only_the_questions_are_compared_when_the_retrieved_text_is_the_same():
    pages = [f"Page {word} of the handbook covers travel, and some leave." for word in "abcdef"]
    a = "\n".join([*pages, "Can I claim a taxi?"])
    b = "\n".join(["Can I claim a hotel?", *reversed(pages)])
    assert excerpts(a, b) == ("Can I claim a taxi?", "Can I claim a hotel?")


def test_a_changed_detail_is_compared_beside_its_question():
    email = "Thank you for all your help so far. " * 7 + "{} Can I return them?"
    assert excerpts(email.format("They are worn."), email.format("They are new.")) == (
        "They are worn. Can I return them?",
        "They are new. Can I return them?",
    )


def test_200_kb_of_combining_marks_are_compared():
    """Normalizing them in one piece takes time with the square of their number."""
    marks = "a" + "\u0301\u0316" * 50_000
    assert nearly_exact(f"What is {marks}", f"what is {marks}?")
    assert "too long" in veto("en", f"x{marks}x", f"y{marks}y")


@pytest.mark.parametrize("unit", ["'a ", "«", "f(", "spell: ", "translate ", '"a" ', " \n", "a"])
def test_a_long_shared_text_of_any_pattern_does_not_hide_a_number(unit):
    text = unit * (10_000 // len(unit))
    assert veto("de", f"{text}\nKostet es 20?", f"{text}\nKostet es 30?")
