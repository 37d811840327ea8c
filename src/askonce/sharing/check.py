"""The sharing check, which the cache asks before it stores an answer to a text question."""

from askonce.results import Reason
from askonce.sharing.identifiers import personal_identifier


class SharingCheck:
    """Says why an answer must not be served to other people. Safe to share between threads."""

    def __init__(self, model: bool | None = None) -> None:
        self._model = model

    def load(self) -> None:
        """Load what the check needs, so that no request waits for it."""

    def refusal(
        self, question: str, answer_text: str, *, has_ttl: bool, other_text: str = ""
    ) -> Reason | None:
        """The reason not to store this answer, or None if it may be shared."""
        if personal_identifier(question, f"{answer_text}\n{other_text}"):
            return Reason.PERSONAL
        return None
