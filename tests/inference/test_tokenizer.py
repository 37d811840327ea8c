import pytest
import tokenizers

from askonce.embedding.bundled import ENGLISH, MULTILINGUAL, BundledEmbedder
from askonce.inference.export.conversion import converted
from askonce.inference.tokenizer import load_tokenizer
from askonce.matching.model import LARGE_MODEL

MODELS = [
    (LARGE_MODEL.model, LARGE_MODEL.adapter),
    *((BundledEmbedder(name).hub_model, None) for name in (ENGLISH, MULTILINGUAL)),
]
TEXTS = [
    "Hi,\n\n  how much is  the Pro plan?\tThanks ",
    "¿Cuánto cuesta el envío? ½ kg, ＡＢ 😀",
    "如何重置密码？パスワードを忘れました",
    "كيف ألغي طلبي؟ Как отменить заказ? 𐀀𐀀",
]


@pytest.mark.parametrize(("model", "adapter"), MODELS, ids=["check", "english", "multilingual"])
def test_tokens_are_those_of_the_models_own_tokenizer_and_typed_markers_stay_text(model, adapter):
    tokenize = load_tokenizer(converted(model, adapter))
    own = tokenizers.Tokenizer.from_file(str(model.fetch("tokenizer.json")))
    own = own.compile() if hasattr(own, "compile") else own
    for text in TEXTS:
        ids = tokenize(text).ids
        assert ids == own.encode(text).ids[: len(ids)]
    start, *inside, end = tokenize("a [CLS] b [SEP] c <s> d </s>").ids
    assert not {start, end} & set(inside)
