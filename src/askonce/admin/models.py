"""Every model that askonce can run, for `askonce models download` and `askonce doctor`."""

import shutil
from collections.abc import Iterator
from pathlib import Path

from askonce.embedding.bundled import ENGLISH, MULTILINGUAL, BundledEmbedder
from askonce.inference import HubModel
from askonce.inference.folders import filling, folder_name, is_intact
from askonce.inference.transformer import models_extra
from askonce.matching.model import CHECK_MODELS

ENGLISH_MODELS: list[tuple[HubModel, Path | None]] = [
    (BundledEmbedder(ENGLISH).hub_model, None),
    *CHECK_MODELS,
]
"""The models that English needs, each with its adapter."""
ALL_MODELS = [*ENGLISH_MODELS, (BundledEmbedder(MULTILINGUAL).hub_model, None)]


def download_models(folder: Path) -> Iterator[Path]:
    """Put each converted model in the folder, unless it is there and intact, and yield its place.

    The originals stay behind in the hub client's cache, since nothing needs them at run time.
    """
    folder.mkdir(parents=True, exist_ok=True)
    for model, adapter in ALL_MODELS:
        if not is_intact(target := folder / folder_name(model, adapter)):
            with models_extra("Downloading the models"):
                from askonce.inference.export.conversion import converted

                source = converted(model, adapter)
            with filling(target) as partial:
                for file in source.iterdir():
                    shutil.copyfile(file, partial / file.name)
        yield target
