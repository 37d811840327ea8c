"""Turns text into the token ids that a model reads. `Transformer` loads one for each model.

The English models run on the tokenizers library. The multilingual ones have 250,000 tokens, for
which that library needs 250 MB in every process, so they run on sentencepiece, which needs 55.
Either way nothing is cut off, and a typed "[SEP]" stays plain text.
"""

import json
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple, TypeAlias

SETTINGS = "tokenizer.json"
PIECES = "sentencepiece.model"


class Tokens(NamedTuple):
    ids: list[int]
    type_ids: list[int]
    """For each token, 0 if it belongs to the first text and 1 if to the second."""


Tokenizer: TypeAlias = Callable[..., Tokens]
"""Takes one text, or the two texts of a pair."""


def load_tokenizer(folder: Path) -> Tokenizer:
    """Open the tokenizer that `export/vocabulary.py` saved in a converted model's folder."""
    return _sentencepiece(folder) if (folder / PIECES).exists() else _wordpiece(folder)


def _sentencepiece(folder: Path) -> Tokenizer:
    from sentencepiece import SentencePieceProcessor

    pieces = SentencePieceProcessor(model_file=str(folder / PIECES))
    markers = json.loads((folder / SETTINGS).read_bytes())

    def tokenize(*texts: str) -> Tokens:
        ids, type_ids = [markers["start"]], [0]
        for number, text in enumerate(texts):
            ids += [*pieces.encode(text), markers["end"]]
            type_ids += [number] * (len(ids) - len(type_ids))
        return Tokens(ids, type_ids)

    return tokenize


def _wordpiece(folder: Path) -> Tokenizer:
    import tokenizers

    tokenizer: Any = tokenizers.Tokenizer.from_file(str(folder / SETTINGS))
    if hasattr(tokenizer, "compile"):
        options = {"padding": None, "truncation": None, "encode_special_tokens": True}
        encode = partial(tokenizer.compile().encode, **options)
    else:  # tokenizers before 1.0, which applications that install transformers are held to
        tokenizer.no_padding()
        tokenizer.no_truncation()
        tokenizer.encode_special_tokens = True
        encode = partial(_encode_before_1_0, tokenizer)

    def tokenize(*texts: str) -> Tokens:
        encoded = encode(texts[0] if len(texts) == 1 else texts)
        return Tokens(encoded.ids, encoded.type_ids)

    return tokenize


def _encode_before_1_0(tokenizer: Any, text: str | tuple[str, ...]) -> Any:
    return tokenizer.encode(text) if isinstance(text, str) else tokenizer.encode(*text)
