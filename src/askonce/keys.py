"""The hashes that rows are found by. They are part of the stored format."""

import unicodedata
from hashlib import blake2b

# Superscripts, subscripts and fractions keep their form: 2⁵ is not 25.
_SAME_MEANING = ("<wide>", "<narrow>", "<compat>", "<initial>", "<medial>", "<final>", "<isolated>")


def digest(*parts: str) -> bytes:
    """Hash strings to 16 bytes. NUL keeps them apart, so only the last may hold one."""
    return blake2b("\0".join(parts).encode(), digest_size=16).digest()


def plain_form(question: str) -> str:
    """The question without differences in spacing or Unicode form."""
    if not unicodedata.is_normalized("NFKC", question):
        folded = {
            ord(char): unicodedata.normalize("NFKC", char)
            for char in set(question)
            if unicodedata.decomposition(char).startswith(_SAME_MEANING)
        }
        question = unicodedata.normalize("NFC", question.translate(folded))
    return " ".join(question.split())
