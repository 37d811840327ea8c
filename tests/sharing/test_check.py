"""The sharing check, with the small model alone and with the large one behind it."""

import pytest
from hypothesis import given
from hypothesis import strategies as st

from askonce import Reason
from askonce.matching import model as large_model
from askonce.sharing import SharingCheck
from askonce.sharing.small_model import MOST_ECHOES

MANUAL = (
    "The Brio 300 kettle holds 1.7 litres. Descale it monthly with citric acid, then rinse twice. "
    "If the Brio 300 switches off early, clean the steam vent. Hallam Ltd repairs it. "
)


@pytest.fixture(params=[False, True], ids=["small", "large"])
def check(request):
    return SharingCheck(model=request.param)


@pytest.mark.parametrize(
    ("question", "answer"),
    [
        ("Hi, this is Tom. How do I reset my password?", "Hi Tom! Use the link on the login page."),
        ("hi this is gareth how do i mute a channel", "hi gareth, tap the bell icon"),
        ("How do I mute a channel?\n\nRegards,\nWanjiru", "Tap the bell icon. Good luck, Wanjiru!"),
        ("How do I mute a channel? This is Tom, please", "Hi Tom! Tap the bell icon."),
        ("My username is tkeller77, why am I locked out?", "The account tkeller77 unlocks soon."),
        ("My password is Otter!2291, is it long enough?", "Otter!2291 is too short."),
        ("Can I still change order 7720-4418?", "Order 77204418 can be changed until it ships."),
        ("I live at 61 Foxglove Road. Do you deliver?", "Yes, we deliver to 61 Foxglove Road."),
        ("I have sarcoidosis. Can I use the sauna?", "With your sarcoidosis, ask a doctor first."),
        ("Dobrý den, jmenuji se Radek. Jak zruším účet?", "Dobrý den, Radku, otevřete nastavení."),
        ("Szia, Gergő vagyok. Hogyan törölhetem a fiókom?", "Szia Gergő! A beállításokban."),
        ("გამარჯობა, მე ვარ ნინო. როგორ შევცვალო პაროლი?", "გამარჯობა ნინო! გახსენით პარამეტრები."),
        ("Tilaukseni 88412907 on myöhässä", "Tilaus 88412907 on matkalla."),
        ("我是周建国，怎么改密码", "周建国您好，请在设置里修改。"),
        ("小林です。解約したい", "小林様、設定から解約できます。"),
    ],
)
def test_an_answer_that_repeats_the_askers_own_words_is_refused(check, question, answer):
    assert check.refusal(question, answer, has_ttl=True) is Reason.ECHOES_ASKER


@pytest.mark.parametrize(
    ("question", "answer"),
    [
        ("Hi, this is Tom. How do I reset my password?", "Use the link on the login page."),
        ("I'm using Thunderbird. How do I add a folder?", "In Thunderbird, right-click the inbox."),
        ("I'm in Portugal, do you ship here?", "Yes, we ship to Portugal."),
        ("Can I return opened earphones, please?", "No. Opened earphones cannot be returned."),
        ("I get error 0x800704cf", "Error 0x800704cf means that the network is unreachable."),
        ("Does version 4.2.1 support SSO?", "Yes, 4.2.1 supports SSO."),
        ("Who was Rosalind Franklin?", "Rosalind Franklin was a chemist who studied DNA."),
        ("How do I get a random number in Go?", "Call rand.Intn from math/rand."),
        ("I need to export my notes right now, how?", "Open the File menu and choose Export."),
        (f"Context: {MANUAL}\nQuestion: Who repairs it?", "Hallam Ltd repairs the Brio 300."),
        ("Can I wash wool jumpers, please?", "Wool jumpers should be washed by hand."),
        ("withdraw from a module", "182"),
        ("a b c d e", "an answer"),
        ("red apples", '{"topic": "red apples"}'),
        ("", ""),
    ],
)
def test_a_neutral_answer_is_shared(check, question, answer):
    assert check.refusal(question, answer, has_ttl=False) is None


@pytest.mark.parametrize(
    ("question", "answer"),
    [
        ("Generate a strong random password", "r8#Vm2!qTz6k"),
        ("Roll a die for me", "You got a 5."),
        ("Pick a number from 1 to 50", "37"),
    ],
)
def test_a_random_answer_is_refused_even_with_a_ttl(check, question, answer):
    assert check.refusal(question, answer, has_ttl=True) is Reason.RANDOM


@pytest.mark.parametrize(
    ("question", "answer"),
    [("What time is it?", "It's 3:41 pm."), ("the Bitcoin price right now", "About $61,200.")],
)
def test_an_answer_about_the_present_needs_a_ttl(check, question, answer):
    assert check.refusal(question, answer, has_ttl=False) is Reason.TIME_SENSITIVE
    assert check.refusal(question, answer, has_ttl=True) is None


def test_a_ttl_does_not_excuse_an_echo_in_an_answer_about_the_present(check):
    question, answer = "I'm Ilse. What time is it right now?", "It's 3:41 pm right now, Ilse."
    assert check.refusal(question, answer, has_ttl=True) is Reason.ECHOES_ASKER


@pytest.mark.parametrize(
    ("other_text", "reason"),
    [
        ("Gareth", Reason.ECHOES_ASKER),
        ("The user, Gareth, wants some quiet.", Reason.ECHOES_ASKER),
        ("4111 1111 1111 1111", Reason.PERSONAL),
        ("help/channels\nmute", None),
    ],
)
def test_other_text_that_a_hit_hands_out_counts(check, other_text, reason):
    question, answer = "Hi, I'm Gareth. How do I mute a channel?", "Tap the bell icon."
    assert check.refusal(question, answer, has_ttl=False, other_text=other_text) is reason


def test_a_name_is_found_in_the_middle_of_long_texts(check):
    question = f"{MANUAL * 200}\nMy name is Gareth. How do I descale it?\n{MANUAL * 200}"
    answer = f"{MANUAL * 400}\nThanks, Gareth! Use citric acid.\n{MANUAL * 400}"
    assert check.refusal(question, answer, has_ttl=False) is Reason.ECHOES_ASKER
    assert check.refusal(question, answer.replace(", Gareth", ""), has_ttl=False) is None


def test_an_answer_with_too_many_echoes_to_weigh_is_refused(check):
    document = " ".join(f"part_{number}" for number in range(MOST_ECHOES + 1))
    assert check.refusal(document, document, has_ttl=False) is Reason.ECHOES_ASKER


@given(st.text(st.characters()), st.text(st.characters()))
def test_any_text_gets_a_decision_that_a_ttl_can_only_relax(question, more):
    check, answer = SharingCheck(model=False), question[::2] + more + question
    if check.refusal(question, answer, has_ttl=False) is None:
        assert check.refusal(question, answer, has_ttl=True) is None


@pytest.fixture
def large_model_runs(monkeypatch):
    """The texts that the real large model is given."""
    runs, real = [], large_model.sharing_probabilities
    monkeypatch.setattr(
        large_model, "sharing_probabilities", lambda *texts: runs.append(texts) or real(*texts)
    )
    return runs


def test_plain_cases_do_not_pay_for_the_large_model(large_model_runs):
    check = SharingCheck(model=True)
    assert not check.refusal("How do I mute a channel?", "Tap the bell icon.", has_ttl=False)
    assert check.refusal("Hi, I'm Gareth. Can I pay later?", "Hi Gareth! Yes.", has_ttl=False)
    assert large_model_runs == []


def test_the_large_model_catches_what_the_small_one_only_doubts(large_model_runs):
    question, answer = "Hány óra van most?", "Most negyed öt van."
    assert SharingCheck(model=False).refusal(question, answer, has_ttl=False) is None
    assert large_model_runs == []
    assert (
        SharingCheck(model=True).refusal(question, answer, has_ttl=False) is Reason.TIME_SENSITIVE
    )


def test_the_large_model_reads_only_short_excerpts_of_long_texts(large_model_runs):
    question = f"Wann ist heute geöffnet? {'Das steht leider nirgends. ' * 500}"
    SharingCheck(model=True).refusal(question, "Heute bis 18 Uhr. " * 500, has_ttl=False)
    assert 1 <= len(large_model_runs) <= 2
    assert all(len(excerpt) < 500 for texts in large_model_runs for excerpt in texts)
