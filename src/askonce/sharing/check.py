"""The sharing check, which the cache asks before it stores an answer to a text question."""

from askonce.results import Reason
from askonce.sharing.identifiers import personal_identifier

_REASONS = {"personal": Reason.ECHOES_ASKER, "random": Reason.RANDOM, "now": Reason.TIME_SENSITIVE}
_CUTOFF = -1.5


class SharingCheck:
    """Says why an answer must not be served to other people. Safe to share between threads."""

    def __init__(self, model: bool | None = None) -> None:
        self._model = model

    def load(self) -> None:
        """Load what the check needs, so that no request waits for it."""
        self.refusal("Is it loaded?", "It is loaded.", has_ttl=False)

    def refusal(
        self, question: str, answer_text: str, *, has_ttl: bool, other_text: str = ""
    ) -> Reason | None:
        """The reason not to store this answer, or None if it may be shared."""
        from askonce.sharing.small_model import score, worst_echo
        from askonce.sharing.words import Text

        if personal_identifier(question, f"{answer_text}\n{other_text}"):
            return Reason.PERSONAL
        asked = Text(question)
        scores = score(asked, Text(answer_text))
        kinds = scores.kinds
        kinds["personal"] = max(kinds["personal"], scores.echo_log_odds)
        if other_text:
            kinds["personal"] = max(kinds["personal"], worst_echo(asked, Text(other_text))[1])
        if has_ttl:
            del kinds["now"]
        kind = max(kinds, key=kinds.__getitem__)
        return _REASONS[kind] if kinds[kind] > _CUTOFF else None
