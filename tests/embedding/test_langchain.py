import pytest
from langchain_core.embeddings import DeterministicFakeEmbedding
from langchain_openai import AzureOpenAIEmbeddings, OpenAIEmbeddings

from askonce.embedding import LangChainEmbedder, as_embedder


def test_embeddings_are_named_for_their_class_and_model(endpoint):
    embedder = as_embedder(
        OpenAIEmbeddings(
            model="small", base_url=endpoint.url, api_key="k", check_embedding_ctx_length=False
        )
    )
    assert embedder.name.startswith("OpenAIEmbeddings:small")
    assert embedder.embed(["abc", "x" * 251]) == [[3, 1], None]


def test_azure_deployments_do_not_share_a_name(endpoint):
    settings = {"azure_endpoint": endpoint.url, "api_key": "k"}
    first, second = (AzureOpenAIEmbeddings(azure_deployment=name, **settings) for name in "ab")
    assert as_embedder(first).name != as_embedder(second).name


def test_embeddings_that_do_not_tell_their_model_must_be_named():
    embeddings = DeterministicFakeEmbedding(size=4)
    with pytest.raises(ValueError, match="name="):
        as_embedder(embeddings)
    assert LangChainEmbedder(embeddings, name="fake").embed(["a"]) == [embeddings.embed_query("a")]
