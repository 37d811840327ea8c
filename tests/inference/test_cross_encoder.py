import pytest

from askonce.inference.cross_encoder import MAX_TOKENS
from askonce.matching.model import guessed_log_odds, same_log_odds, sharing_probabilities

FILLER = "The shop is by the river. " * 20
# From transformers on PyTorch, with the adapter added to its weights. The long pairs have tokens
# that are far enough apart to share a bucket.
REFERENCE = [
    ("How do I turn on the alarm?", "How do I turn off the alarm?", -6.77),
    ("Was kostet der Versand?", "Wie teuer ist die Lieferung?", 5.32),
    (f"Is it open? {FILLER}", f"{FILLER}Is it closed?", -3.74),
    (f"Is it open? {FILLER}", f"{FILLER}Is it open?", 1.84),
]


@pytest.mark.parametrize(("a", "b", "expected"), REFERENCE, ids=range(len(REFERENCE)))
def test_outputs_agree_with_pytorch_up_to_int8_rounding(a, b, expected):
    assert same_log_odds(a, b) == pytest.approx(expected, abs=0.7)


@pytest.mark.parametrize(
    ("a", "b", "expected"),
    [
        ("How do I reset my router?", "How do I reset my password?", -4.07),
        ("How much is shipping?", "How much does shipping cost?", 3.54),
    ],
)
def test_the_small_model_agrees_with_pytorch(a, b, expected):
    assert guessed_log_odds(a, b) == pytest.approx(expected, abs=0.3)


def test_a_pair_that_would_be_truncated_gives_none():
    assert same_log_odds("the " * (MAX_TOKENS - 4), "the end") is None
    assert sharing_probabilities("the " * 252, "end") is not None
    assert sharing_probabilities("the " * 252, "the end") is None


@pytest.mark.parametrize(
    ("label", "question", "answer"),
    [
        ("ok", "Do you ship to Norway?", "Yes, we ship to all of Europe."),
        ("personal", "Hi, this is Tom. Do you ship abroad?", "Hi Tom! Yes, we do."),
        ("random", "Generate a strong password", "Here it is: k8#Vq2!xLp"),
        ("now", "Wie spät ist es?", "Es ist 14:32 Uhr."),
    ],
)
def test_the_same_model_says_whether_an_answer_may_be_shared(label, question, answer):
    probabilities = sharing_probabilities(question, answer)
    assert max(probabilities, key=probabilities.get) == label
    assert sum(probabilities.values()) == pytest.approx(1, abs=1e-4)
