"""Two questions, prepared once for every stage of the match check, and the vetoes on them.

A *veto* is a difference that rules out a match whatever the model and the cutoff say: other
material, another number or identifier, or in English a plain flip such as "enable" for "disable".
"""

from dataclasses import dataclass

from askonce.matching.english.pair import Pair, read_pair
from askonce.matching.english.vetoes import english_veto, exact_word_veto
from askonce.matching.exact import composed, telling_case
from askonce.matching.excerpt import excerpts
from askonce.matching.material import material_differs
from askonce.matching.symbols import symbols_differ
from askonce.matching.text import sentences
from askonce.scope import language_code

TOO_LONG = "too long a stretch differs to be compared"
_LONGEST_TEXT = 50_000  # characters
_LONGEST_DIFFERENCE = 2_000
_SMALL_EDIT_WORDS = 3


@dataclass(frozen=True)
class Comparison:
    language: str
    """The language's two-letter code."""
    whole: tuple[str, str]
    """The shorter text comes first."""
    texts: tuple[str, str]
    """What is compared: the whole texts, or for long ones the parts that differ."""
    english: Pair | None
    """The texts as the English rules read them, if they are English and short enough."""

    @classmethod
    def of(cls, question: str, candidate: str, language: str) -> "Comparison":
        """The result is the same for either order of the two texts."""
        a, b = sorted(map(composed, (question, candidate)), key=lambda text: (len(text), text))
        texts, code = excerpts(a, b), language_code(language)
        return cls(code, (a, b), texts, read_pair(*texts) if code == "en" else None)

    @property
    def is_one_sentence(self) -> bool:
        """Whether each text is one sentence. In English, greetings and thanks do not count."""
        texts = (self.english.a, self.english.b) if self.english else self.texts
        return all(len(sentences(text)) <= 1 for text in texts)

    def veto(self, *, model: bool) -> str | None:
        """Say why the two cannot share an answer, or return None.

        `model` says whether the model will judge the pair next. If so, it is left the differences
        that a free rewording or a lead-in can bring, such as the "not" of "I can't log in".
        """
        if len(self.whole[1]) > _LONGEST_TEXT or max(map(len, self.texts)) > _LONGEST_DIFFERENCE:
            return TOO_LONG
        if spellings := telling_case(*self.whole):
            return f"letter case differs: {' / '.join(spellings)}"
        if piece := material_differs(*self.whole):
            return f"the material differs: {piece[:40]!r}"
        if self.english is None:
            return symbols_differ(*self.texts, self.language, is_one_sentence=self.is_one_sentence)
        if self.english.has_same_words:
            return None
        alignment = self.english.alignment
        is_small_edit = len(alignment.a.extra) + len(alignment.b.extra) <= _SMALL_EDIT_WORDS
        if not model or (is_small_edit and self.is_one_sentence):
            return english_veto(self.english)
        return exact_word_veto(alignment, even_if_added=self.is_one_sentence)
