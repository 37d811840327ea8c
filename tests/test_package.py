import subprocess
import sys

import askonce

OPTIONAL = {
    *("onnxruntime", "tokenizers", "huggingface_hub", "rattler", "openai", "anthropic"),
    *("langchain_core", "alembic", "opentelemetry", "wordfreq", "rich"),
}


def run(code):
    return subprocess.run([sys.executable, "-c", code], capture_output=True, text=True)


def test_a_cache_by_vector_loads_no_optional_or_heavy_package(url):
    loaded = run(f"""
import sys, askonce
askonce.SemanticCache(0.9, url={url!r}).lookup(("acme", "en", "v1"), [1])
print(*sys.modules)""").stdout.split()
    assert "psycopg" in loaded
    assert not OPTIONAL & set(loaded)


def test_a_missing_extra_is_named(url):
    outcome = run(f"""
import sys, askonce
sys.modules["onnxruntime"] = None
askonce.SemanticCache(url={url!r}).get(("acme", "en", "v1"), "Why?")""")
    assert "SetupError" in outcome.stderr
    assert "askonce[models]" in outcome.stderr


def test_windows_is_told_plainly_that_it_is_unsupported():
    outcome = run("import os; del os.register_at_fork; import askonce")
    assert "ImportError: askonce does not support Windows. Run it under WSL" in outcome.stderr


def test_every_public_name_exists():
    assert all(getattr(askonce, name) for name in askonce.__all__)
