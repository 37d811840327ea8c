import pytest

from askonce.caches import CacheSettings, Settings

DEFAULTS = """
llm: {model: any}
cache:
  embedding:
    provider: postgres
    max_memory_mb: 4096
    ttl_seconds: 0       # never
  retrieval: {provider: postgres, max_memory_mb: 1024, ttl_seconds: 3600}
  answer: {provider: postgres, max_memory_mb: 512, ttl_seconds: 900}
"""


@pytest.fixture
def load(tmp_path):
    def load_(text):
        (tmp_path / "rag.yaml").write_text(text)
        return Settings.from_yaml(tmp_path / "rag.yaml")

    return load_


def test_what_is_left_out_keeps_its_default(load):
    assert load(DEFAULTS) == load("cache:") == Settings()
    assert load("cache: {answer: {provider: memory}}") == Settings(
        answer=CacheSettings(provider="memory", max_memory_mb=512, ttl_seconds=900)
    )


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("cache: {answer: {provider: redis}}", "cache.answer: .*write postgres"),
        ("cache: {answer: {provider: valkey}}", "choose from postgres, memory, noop$"),
        ("cache: {answers: {}}", "'answers' in cache: choose from embedding, retrieval, answer"),
        ("cache: {answer: {ttl: 1}}", "choose from provider, max_memory_mb, ttl_seconds"),
        ("cache: {answer: {ttl_seconds: -1}}", "ttl_seconds must be a number"),
        ("cache: {answer: {max_memory_mb: 1GB}}", "max_memory_mb must be a number"),
        ("cache: {answer: postgres}", "cache.answer must be a mapping"),
        ("caches: {}", "no top-level key 'cache'"),
        ("cache: [", "not valid YAML"),
    ],
)
def test_a_mistake_is_named(load, text, message):
    with pytest.raises(ValueError, match=message):
        load(text)
