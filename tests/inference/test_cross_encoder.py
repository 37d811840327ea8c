import numpy as np
import pytest

from askonce.inference import CrossEncoder

NLI = CrossEncoder("cross-encoder/nli-MiniLM2-L6-H768")

# From transformers on PyTorch: the logits, and how the head's hidden vector starts.
REFERENCE = {
    (
        "How do I turn on two-factor authentication?",
        "How do I turn off two-factor authentication?",
    ): ([3.69, -1.85, -1.74], [-0.08, -0.51, -0.18, 0.41, 0.12, 0.48]),
    (
        "How much does shipping to Canada cost?",
        "What is the price of delivery to Canada?",
    ): ([-2.47, 3.15, -1.15], [0.28, -0.09, 0.33, -0.36, -0.51, -0.36]),
    (
        "Do you sell gift cards?",
        "Do you sell gift cards at the airport store?",
    ): ([-1.76, -2.01, 3.84], [-0.51, 0.34, 0.45, -0.47, 0.58, -0.45]),
}


@pytest.mark.parametrize("pair", REFERENCE)
def test_outputs_agree_with_pytorch(pair):
    logits, hidden = REFERENCE[pair]
    [result] = NLI.classify([pair])

    assert list(result.logits) == ["contradiction", "entailment", "neutral"]
    assert list(result.logits.values()) == pytest.approx(logits, abs=0.5)  # int8 rounding
    assert result.hidden.shape == (768,)
    assert result.hidden[:6] == pytest.approx(hidden, abs=0.06)


def test_a_result_does_not_depend_on_its_batch():
    for pair, together in zip(REFERENCE, NLI.classify(list(REFERENCE)), strict=True):
        [alone] = NLI.classify([pair])
        assert alone.logits == together.logits
        assert np.array_equal(alone.hidden, together.hidden)


def test_a_pair_that_would_be_truncated_gives_none():
    half = " the" * 254  # two of these and four markers fill the model's 512 positions
    fits, too_long = NLI.classify([(half, half), (half, half + " the")])
    assert fits is not None
    assert too_long is None
