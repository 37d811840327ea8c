"""Model files from the Hugging Face hub.

Every model is pinned to one commit of its repository. So new weights on the hub, or a newer
download by another program on this host, can never change a vector or a verdict.
"""

from dataclasses import dataclass
from pathlib import Path

from askonce.errors import UnavailableError


@dataclass(frozen=True)
class HubModel:
    """A repository on the hub, and the full hash of one of its commits."""

    repo_id: str
    revision: str

    def fetch(self, filename: str) -> Path:
        """Return one of the model's files. A file that is already here needs no network."""
        from huggingface_hub import hf_hub_download, try_to_load_from_cache

        # `hf_hub_download` would find it too, but it may send the hub a request even then.
        cached = try_to_load_from_cache(self.repo_id, filename, revision=self.revision)
        if isinstance(cached, str):
            return Path(cached)
        try:
            return Path(hf_hub_download(self.repo_id, filename, revision=self.revision))
        except Exception as error:  # the hub client lets its HTTP library's errors through
            raise UnavailableError(
                f"could not download {filename} of {self.repo_id} ({error}). Check the connection "
                "to huggingface.co, or see `askonce models download` for hosts with no network"
            ) from error
