import sys

import openai
import pytest

from askonce.embedding import OpenAIEmbedder
from askonce.errors import SetupError


def test_the_request_carries_the_model_key_and_dimensions(endpoint):
    embedder = OpenAIEmbedder("small", base_url=endpoint.url, api_key="k", dimensions=2)

    assert embedder.embed(["abc", "x" * 251, "a"]) == [[3, 1], None, [1, 1]]
    [request] = endpoint.requests
    assert (request["path"], request["key"]) == ("/v1/embeddings", "Bearer k")
    assert (request["model"], request["dimensions"]) == ("small", 2)
    assert request["input"] == ["abc", "a"]


def test_many_texts_are_split_over_requests_and_keep_their_order(endpoint):
    embedder = OpenAIEmbedder("small", base_url=endpoint.url, api_key="k")

    assert embedder.embed(["x" * n for n in range(1, 71)]) == [[n, 1] for n in range(1, 71)]
    assert [len(request["input"]) for request in endpoint.requests] == [32, 32, 6]
    assert "dimensions" not in endpoint.requests[0]


def test_a_reply_may_leave_out_an_index_of_zero(endpoint):
    endpoint.without_index = 1
    embedder = OpenAIEmbedder("small", base_url=endpoint.url, api_key="k")
    assert embedder.embed(["a", "ab", "abc"]) == [[1, 1], [2, 1], [3, 1]]


def test_a_failure_is_not_retried(endpoint):
    endpoint.status = 500
    with pytest.raises(openai.InternalServerError):
        OpenAIEmbedder("small", base_url=endpoint.url, api_key="k").embed(["a"])
    assert len(endpoint.requests) == 1


def test_the_environment_gives_the_endpoint_and_key(endpoint, monkeypatch):
    monkeypatch.setenv("OPENAI_BASE_URL", endpoint.url)
    monkeypatch.setenv("OPENAI_API_KEY", "from-environment")
    OpenAIEmbedder("small").embed(["a"])
    assert endpoint.requests[0]["key"] == "Bearer from-environment"


def test_the_name_holds_the_endpoint_but_not_its_password():
    url = "https://me:secret@models.example:8443/v1/"
    assert OpenAIEmbedder("small", base_url=url).name == "small@models.example:8443/v1"
    assert OpenAIEmbedder("small", base_url=url, name="ours").name == "ours"


def test_a_url_without_a_scheme_is_refused():
    with pytest.raises(ValueError, match="base_url"):
        OpenAIEmbedder("small", base_url="models.example/v1")


def test_a_missing_key_is_a_setup_error(endpoint, monkeypatch):
    monkeypatch.delenv("OPENAI_API_KEY", raising=False)
    with pytest.raises(SetupError, match="OPENAI_API_KEY"):
        OpenAIEmbedder("small", base_url=endpoint.url).load()


def test_a_missing_package_names_the_extra(endpoint, monkeypatch):
    monkeypatch.setitem(sys.modules, "openai", None)
    with pytest.raises(SetupError, match=r"askonce\[openai\]"):
        OpenAIEmbedder("small", base_url=endpoint.url, api_key="k").load()
