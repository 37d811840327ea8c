import subprocess
import sys

import pytest

from askonce.embedding import BundledEmbedder, CallableEmbedder, Embedder, as_embedder


@pytest.mark.parametrize(
    ("value", "name"),
    [
        (None, "all-MiniLM-L6-v2"),
        ("all-MiniLM-L6-v2", "all-MiniLM-L6-v2"),
        ("multilingual", "paraphrase-multilingual-MiniLM-L12-v2"),
    ],
)
def test_bundled_models_are_chosen_by_name(value, name):
    embedder = as_embedder(value)
    assert isinstance(embedder, Embedder)
    assert (embedder.name, embedder.in_process) == (name, True)


def test_an_embedder_is_used_as_it_is():
    embedder = CallableEmbedder("lengths", lambda text: [len(text)])
    assert as_embedder(embedder) is embedder


@pytest.mark.parametrize(
    ("value", "message"),
    [
        (lambda text: [1.0], r"CallableEmbedder\(name, fn\)"),
        ("text-embedding-3-small", "choose from .*all-MiniLM-L6-v2"),
        (BundledEmbedder, "an instance"),
        (384, "int"),
    ],
)
def test_anything_else_is_refused_with_advice(value, message):
    with pytest.raises(ValueError, match=message):
        as_embedder(value)


def test_choosing_an_embedder_imports_no_optional_package():
    code = (
        "import sys, askonce.embedding as e; e.as_embedder(None); e.OpenAIEmbedder('m');"
        "print(*sys.modules)"
    )
    loaded = set(subprocess.check_output([sys.executable, "-c", code], text=True).split())
    assert not loaded & {"huggingface_hub", "onnx", "onnxruntime", "openai", "tokenizers"}
