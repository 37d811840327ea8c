import numpy as np
import pytest

from askonce.inference import CrossEncoder

DEBERTA = "cross-encoder/nli-deberta-v3-small"

PAIRS = [
    ("How do I turn on two-factor authentication?", "How do I turn off two-factor authentication?"),
    ("How much does shipping to Canada cost?", "What is the price of delivery to Canada?"),
    ("Do you sell gift cards?", "Do you sell gift cards at the airport store?"),
]
# From transformers on PyTorch, for each pair: the logits, and how the head's hidden vector starts.
REFERENCE = [
    ([5.16, -3.28, -1.9], [0.54, 1.44, -0.12, -0.06, -0.02, 3.56]),
    ([-3.25, 4.29, -1.27], [0.13, -0.12, 0.09, -0.1, -0.09, -0.1]),
    ([-2.84, -2.36, 5.61], [-0.14, -0.1, -0.1, 2.59, 3.38, -0.1]),
]


def test_outputs_agree_with_pytorch_up_to_int8_rounding():
    results = CrossEncoder(DEBERTA).classify(PAIRS)

    for result, (logits, hidden) in zip(results, REFERENCE, strict=True):
        assert list(result.logits) == ["contradiction", "entailment", "neutral"]
        assert list(result.logits.values()) == pytest.approx(logits, abs=0.5)
        assert result.hidden.shape == (768,)
        assert result.hidden[:6] == pytest.approx(hidden, abs=0.15)


def test_a_result_does_not_depend_on_its_batch():
    model = CrossEncoder(DEBERTA)
    for pair, together in zip(PAIRS, model.classify(PAIRS), strict=True):
        [alone] = model.classify([pair])
        assert alone.logits == together.logits
        assert np.array_equal(alone.hidden, together.hidden)


def test_a_pair_that_would_be_truncated_gives_none():
    start = " the" * (128 - 4)
    fits, too_long = CrossEncoder(DEBERTA).classify([(start, " end"), (start, " the end")])
    assert fits is not None
    assert too_long is None
