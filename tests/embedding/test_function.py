import inspect

import pytest

from askonce.embedding import CallableEmbedder


def one(text):
    assert len(text) <= 5
    return [len(text), 1]


def many(texts):
    assert texts
    return [one(text) for text in texts]


async def one_awaited(text):
    return one(text)


async def many_awaited(texts):
    return many(texts)


@pytest.mark.parametrize(
    ("function", "batch"),
    [
        (one, False),
        (many, True),
        (one_awaited, False),
        (many_awaited, True),
        (lambda text: one_awaited(text), False),
    ],
)
@pytest.mark.parametrize(
    ("texts", "expected"),
    [
        (["a", "123456", "12345", "a"], [[1, 1], None, [5, 1], [1, 1]]),
        (["123456"], [None]),
        ([], []),
    ],
)
async def test_long_texts_give_none_and_the_rest_keep_their_places(
    function, batch, texts, expected
):
    vectors = CallableEmbedder("lengths", function, batch=batch, max_chars=5).embed(texts)
    assert (await vectors if inspect.isawaitable(vectors) else vectors) == expected


def test_by_default_a_long_text_never_reaches_the_function():
    assert CallableEmbedder("lengths", one).embed(["7" * 251]) == [None]


def test_a_batch_of_the_wrong_length_is_refused():
    embedder = CallableEmbedder("short", lambda texts: [[1.0]], batch=True)
    with pytest.raises(ValueError, match="'short' returned 1 vectors for 2 texts"):
        embedder.embed(["a", "b"])


@pytest.mark.parametrize(
    ("mistake", "message"),
    [
        ({"name": " "}, "name"),
        ({"name": None}, "name"),
        ({"function": "one"}, "callable"),
        ({"max_chars": 0}, "max_chars"),
    ],
)
def test_bad_arguments_name_their_cause(mistake, message):
    with pytest.raises(ValueError, match=message):
        CallableEmbedder(**{"name": "lengths", "function": one, **mistake})
