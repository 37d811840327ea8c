import multiprocessing
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

from askonce.embedding import BundledEmbedder
from askonce.embedding.bundled import ENGLISH, MULTILINGUAL

# From sentence-transformers on PyTorch: how each unit vector starts, and the first text's
# similarity to the other two.
REFERENCE = {
    ENGLISH: {
        "Can I return opened earphones?": [-0.009, -0.014, 0.005, 0.003, -0.047, 0.002],
        "Can I send back earbuds I have already unboxed?": [-0.034, -0.037, 0.015, 0.004, -0.018],
        "How do I turn on two-factor authentication?": [0.03, -0.013, -0.063, -0.001, 0.036, 0.049],
    },
    MULTILINGUAL: {
        "How long does delivery take?": [0.022, -0.003, -0.025, -0.055, -0.048, -0.05],
        "Wie lange dauert die Lieferung?": [0.025, 0.022, -0.01, -0.097, -0.032, -0.067],
        "パスワードを変更するにはどうすればいいですか？": [-0.038, 0.028, -0.01, -0.047, -0.084],
    },
}
SIMILARITIES = {ENGLISH: [0.660, 0.043], MULTILINGUAL: [0.893, -0.082]}
QUESTIONS = list(REFERENCE[ENGLISH])


@pytest.mark.parametrize("model", REFERENCE)
def test_vectors_agree_with_pytorch(model):
    vectors = np.array(BundledEmbedder(model).embed(list(REFERENCE[model])))
    vectors /= np.linalg.norm(vectors, axis=1, keepdims=True)

    assert vectors.shape == (3, 384)
    for vector, start in zip(vectors, REFERENCE[model].values(), strict=True):
        assert vector[: len(start)] == pytest.approx(start, abs=0.012)
    assert vectors[1:] @ vectors[0] == pytest.approx(SIMILARITIES[model], abs=0.015)


def test_a_vector_does_not_depend_on_its_batch():
    embedder = BundledEmbedder()
    alone = [embedder.embed([question])[0] for question in QUESTIONS]
    assert np.array_equal(embedder.embed(QUESTIONS), alone)


@pytest.mark.parametrize(("model", "max_tokens"), [(ENGLISH, 256), (MULTILINGUAL, 320)])
def test_the_last_token_counts_and_one_more_gives_no_vector(model, max_tokens):
    start = "the " * (max_tokens - 3)  # leaves room for one word and the two markers
    yes, too_long, no = BundledEmbedder(model).embed([start + "yes", start + "a no", start + "no"])

    assert too_long is None
    assert len(yes) == len(no)
    assert not np.array_equal(yes, no)


def test_a_huge_word_gives_no_vector_although_it_would_be_one_token():
    assert BundledEmbedder().embed(["x" * 100_000]) == [None]


def test_typed_markers_are_read_as_text():
    typed, spaced = BundledEmbedder().embed(["What is [SEP]?", "What is [ SEP ]?"])
    assert np.array_equal(typed, spaced)


def test_threads_get_the_same_vectors():
    embedder = BundledEmbedder()
    with ThreadPoolExecutor(4) as pool:
        results = list(pool.map(embedder.embed, [QUESTIONS] * 12))
    assert np.array_equal(results, [embedder.embed(QUESTIONS)] * 12)


def test_a_forked_child_gets_the_same_vectors():
    embedder = BundledEmbedder()
    expected = embedder.embed(QUESTIONS)
    with multiprocessing.get_context("fork").Pool(1) as pool:
        assert np.array_equal(pool.apply_async(embedder.embed, [QUESTIONS]).get(60), expected)


def test_each_model_says_which_languages_it_covers():
    assert BundledEmbedder().languages == {"en"}
    assert BundledEmbedder(MULTILINGUAL).languages > {"en", "de", "ja", "zh"}
