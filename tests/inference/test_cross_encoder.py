import pytest

from askonce.inference import CrossEncoder
from askonce.matching.model import ENTAILMENT_MODEL
from askonce.matching.weights import ADAPTER

MODEL = CrossEncoder(ENTAILMENT_MODEL, ADAPTER)
LABELS = ["contradiction", "entailment", "neutral"]
# From transformers on PyTorch, with the adapter added to its weights: each label's log odds.
# Without the adapter, the last pair gives -7.33, -6.59 and 6.2.
REFERENCE = [
    (
        "How do I turn on two-factor authentication?",
        "How do I turn off two-factor authentication?",
        [5.5, -8.32, -5.56],
    ),
    (
        "How much does shipping to Canada cost?",
        "What is the price of delivery to Canada?",
        [-5.89, 4.61, -4.94],
    ),
    (
        "Do you sell gift cards?",
        "Do you sell gift cards at the airport store?",
        [-2.92, -3.83, 2.55],
    ),
]


@pytest.mark.parametrize(("a", "b", "expected"), REFERENCE)
def test_outputs_agree_with_pytorch_up_to_int8_rounding(a, b, expected):
    assert [MODEL.log_odds(label, a, b) for label in LABELS] == pytest.approx(expected, abs=0.5)


def test_a_pair_that_would_be_truncated_gives_none():
    start = " the" * (128 - 4)
    assert MODEL.log_odds("entailment", start, " end") is not None
    assert MODEL.log_odds("entailment", start, " the end") is None
