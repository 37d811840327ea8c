"""Saves a hub model's tokenizer in the form that `inference/tokenizer.py` loads."""

import json
import shutil
from base64 import b64decode
from pathlib import Path
from typing import Any

from sentencepiece import sentencepiece_model_pb2

from askonce.inference.tokenizer import PIECES, SETTINGS


def save_tokenizer(source: Path, folder: Path) -> None:
    """A WordPiece tokenizer is copied. A Unigram one is turned back into a sentencepiece model."""
    settings = json.loads(source.read_bytes())
    if settings["model"].get("type") == "WordPiece":
        shutil.copyfile(source, folder / SETTINGS)
        return

    messages: Any = sentencepiece_model_pb2  # protobuf makes its classes at run time
    model, kinds = messages.ModelProto(), messages.ModelProto.SentencePiece
    # No text is ever split into a control token, such as the one that ends a question.
    special = {token["id"]: kinds.CONTROL for token in settings["added_tokens"]}
    special[settings["model"]["unk_id"]] = kinds.UNKNOWN
    for id, (piece, score) in enumerate(settings["model"]["vocab"]):
        model.pieces.add(piece=piece, score=score, type=special.get(id, kinds.NORMAL))
    normalizers = settings["normalizer"].get("normalizers", [settings["normalizer"]])
    [table] = (
        each["precompiled_charsmap"] for each in normalizers if each["type"] == "Precompiled"
    )
    model.normalizer_spec.precompiled_charsmap = b64decode(table)
    (folder / PIECES).write_bytes(model.SerializeToString())

    start, _, end = settings["post_processor"]["single"]
    ids = {token["content"]: token["id"] for token in settings["added_tokens"]}
    markers = {"start": ids[start["SpecialToken"]["id"]], "end": ids[end["SpecialToken"]["id"]]}
    (folder / SETTINGS).write_text(json.dumps(markers))
