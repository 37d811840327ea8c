import numpy as np
import pytest

from askonce.semantic.learning.evidence import weigh
from askonce.semantic.learning.wording import is_known_edit, word_bits


@pytest.mark.parametrize(
    ("question", "member", "is_known"),
    [
        ("price of the team plan", "what does team cost", True),
        ("price of the team plan", "is business more than team", False),
        ("price of the plan", "what does it cost", True),
        ("price of the plan", "what does business cost", False),
        ("business price of the plan", "what does it cost", False),
    ],
)
def test_an_edit_is_known_if_a_member_has_the_new_word_without_the_old(question, member, is_known):
    assert is_known_edit(question, "price of the business plan", [member]) == is_known


@pytest.mark.parametrize(("question", "group"), [("refunds to Visa", 1), ("refund to Amex", 2)])
def test_a_rare_word_decides_between_groups_that_the_embedder_cannot_tell_apart(question, group):
    vectors = np.array([[1, 0, 0], [0.8, 0.6, 0], [0.8, 0, 0.6]], np.float32)
    words = np.array([word_bits(text) for text in (question, "Visa refund", "Amex refund")])
    assert weigh(vectors, words, np.array([1, 2]), {1: 1, 2: 1}).groups[0] == group
