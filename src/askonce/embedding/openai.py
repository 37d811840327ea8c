"""Any OpenAI-compatible embeddings endpoint as an embedder, for users to pass as `embedder=`."""

import os
from typing import TYPE_CHECKING, Any
from urllib.parse import urlsplit

from askonce.embedding.function import DEFAULT_MAX_CHARS, CallableEmbedder
from askonce.errors import SetupError, needs_extra
from askonce.validation import checked_name

if TYPE_CHECKING:
    from openai import OpenAI

_OPENAI_URL = "https://api.openai.com/v1"
# Self-hosted servers often refuse larger batches.
_TEXTS_PER_REQUEST = 32
# The cache gives up on a slow request much sooner. This timeout frees the thread that sent it.
_TIMEOUT_S = 30.0


class OpenAIClients:
    """A client for each process, so that a forked child never writes to its parent's connections.

    `feature` is the class that errors name: `OpenAIEmbedder` or `LLMJudge`.
    """

    def __init__(self, feature: str, base_url: str | None, api_key: str | None) -> None:
        self._feature, self._base_url, self._api_key = feature, base_url, api_key
        self._by_process: dict[int, OpenAI] = {}

    def current(self) -> "OpenAI":
        if (process := os.getpid()) not in self._by_process:
            self._by_process.setdefault(process, self._new_client())
        return self._by_process[process]

    def _new_client(self) -> "OpenAI":
        with needs_extra("openai", self._feature):
            from openai import OpenAI, OpenAIError
        try:
            return OpenAI(
                base_url=self._base_url, api_key=self._api_key, max_retries=0, timeout=_TIMEOUT_S
            )
        except OpenAIError as error:
            raise SetupError(
                f"{self._feature} needs api_key= or OPENAI_API_KEY. "
                "For a server that checks no key, any text will do"
            ) from error


class OpenAIEmbedder(CallableEmbedder):
    """Calls `POST {base_url}/embeddings`, with no retries. Needs the `openai` extra.

    `base_url` and `api_key` default to OPENAI_BASE_URL and OPENAI_API_KEY. The name defaults
    to the model and endpoint, so give one to share entries between endpoints of the same model.
    """

    def __init__(
        self,
        model: str,
        *,
        base_url: str | None = None,
        api_key: str | None = None,
        dimensions: int | None = None,
        name: str | None = None,
        max_chars: int = DEFAULT_MAX_CHARS,
    ) -> None:
        self._model = checked_name("model", model)
        base_url = base_url or os.environ.get("OPENAI_BASE_URL") or _OPENAI_URL
        name = _name_of(model, base_url) if name is None else name
        super().__init__(name, self._request, batch=True, max_chars=max_chars)
        self._options: dict[str, Any] = {} if dimensions is None else {"dimensions": dimensions}
        self._clients = OpenAIClients("OpenAIEmbedder", base_url, api_key)

    def load(self) -> None:
        """Create the client. Sends no request."""
        self._clients.current()

    def _request(self, texts: list[str]) -> list[list[float]]:
        embeddings = self._clients.current().embeddings
        vectors = []
        for start in range(0, len(texts), _TEXTS_PER_REQUEST):
            response = embeddings.create(
                model=self._model,
                input=texts[start : start + _TEXTS_PER_REQUEST],
                **self._options,
            )
            # Some servers leave `index` out when it is 0. The sort is stable, so a reply with no
            # indexes at all keeps its order.
            items = sorted(response.data, key=lambda item: item.index or 0)
            vectors += [item.embedding for item in items]
        return vectors


def _name_of(model: str, base_url: str) -> str:
    # The endpoint counts because a server with one model may answer to any model name.
    url = urlsplit(base_url)
    if url.scheme not in ("http", "https") or not url.hostname:
        raise ValueError("base_url must be an http:// or https:// URL")
    host_without_password = url.netloc.rpartition("@")[2]
    return f"{model}@{host_without_password}{url.path.rstrip('/')}"
