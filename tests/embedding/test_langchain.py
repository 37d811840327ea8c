import pytest
from langchain_core.embeddings import DeterministicFakeEmbedding
from langchain_core.utils import from_env
from langchain_openai import AzureOpenAIEmbeddings, OpenAIEmbeddings
from pydantic import Field

from askonce.embedding import LangChainEmbedder, as_embedder


def test_embeddings_are_named_for_their_class_and_model(endpoint):
    embedder = as_embedder(
        OpenAIEmbeddings(
            model="small", base_url=endpoint.url, api_key="k", check_embedding_ctx_length=False
        )
    )
    assert embedder.name.startswith("OpenAIEmbeddings:small")
    assert embedder.embed(["abc", "x" * 251]) == [[3, 1], None]


def name(kind=OpenAIEmbeddings, model="small", **settings):
    """Making the object sends no request."""
    return as_embedder(kind(model=model, api_key="k", **settings)).name


@pytest.fixture(autouse=True)
def _no_server_in_the_environment(monkeypatch):
    for variable in ("OPENAI_BASE_URL", "OPENAI_API_BASE"):
        monkeypatch.delenv(variable, raising=False)


def test_one_model_name_on_different_servers_is_kept_apart():
    urls = ["http://127.0.0.1:1/v1", "http://127.0.0.1:2/v1", "http://127.0.0.1:2/other/v1", None]
    assert len({name(base_url=url) for url in urls}) == 4
    assert len({name(AzureOpenAIEmbeddings, azure_endpoint=url) for url in urls[:2]}) == 2


@pytest.mark.parametrize("variable", ["OPENAI_BASE_URL", "OPENAI_API_BASE"])
def test_a_server_from_the_environment_counts_too(monkeypatch, variable):
    given = name(base_url="http://127.0.0.1:1/v1")
    monkeypatch.setenv(variable, "http://127.0.0.1:1/v1/")
    assert name() == given


class Hosted(DeterministicFakeEmbedding):
    size: int = 2
    model: str
    endpoint: str = "https://one.example/v1"
    hosted_api_base: str = Field(default_factory=from_env("HOSTED", default="https://two.example"))


def test_the_default_server_of_a_class_is_not_in_the_name(monkeypatch):
    assert name() == "OpenAIEmbeddings:small:text-embedding-ada-002"
    assert name(base_url="https://api.openai.com/v1/") == name()
    assert name(Hosted) == "Hosted:small" != name(Hosted, endpoint="https://api.openai.com/v1")
    monkeypatch.setenv("HOSTED", "https://three.example")
    assert name(Hosted) != "Hosted:small"


def test_no_password_or_key_is_in_a_name():
    url = "http://sam:hunter2@127.0.0.1:1/hunter2?key=hunter2"
    assert "hunter2" not in name(base_url=url) + name(Hosted, model=url)
    assert name(base_url=url) == name(base_url=url.replace("sam:hunter2", "sam:changed"))


def test_azure_deployments_do_not_share_a_name(endpoint):
    settings = {"azure_endpoint": endpoint.url, "api_key": "k"}
    first, second = (AzureOpenAIEmbeddings(azure_deployment=name, **settings) for name in "ab")
    assert as_embedder(first).name != as_embedder(second).name


def test_embeddings_that_do_not_tell_their_model_must_be_named():
    embeddings = DeterministicFakeEmbedding(size=4)
    with pytest.raises(ValueError, match="name="):
        as_embedder(embeddings)
    assert LangChainEmbedder(embeddings, name="fake").embed(["a"]) == [embeddings.embed_query("a")]
