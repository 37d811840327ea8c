"""Model files from the Hugging Face hub."""

from pathlib import Path

from askonce.errors import UnavailableError


def fetch(repo_id: str, filename: str) -> Path:
    """Return a file of a hub repository. Only a file missing from the hub's cache is downloaded."""
    from huggingface_hub import hf_hub_download, try_to_load_from_cache

    cached = try_to_load_from_cache(repo_id, filename)
    if isinstance(cached, str):
        return Path(cached)
    try:
        return Path(hf_hub_download(repo_id, filename))
    except Exception as error:  # the hub client lets its HTTP library's errors through
        raise UnavailableError(
            f"could not download {filename} of {repo_id} ({error}). Check the connection to "
            "huggingface.co, or set HF_HOME to a folder that already holds the model"
        ) from error
