"""What the dictionaries know about one English word: its base form, and how common it is.

`tokenize` looks words up here, and `align` asks whether one word is a typo for another.
"""

import re
from dataclasses import dataclass
from functools import cache, lru_cache

import numpy as np
import simplemma
from numpy.typing import NDArray
from rapidfuzz.distance import OSA, Prefix
from wordfreq import available_languages, cB_to_zipf, read_cBpack

from askonce.matching.english.opposites import are_opposite

_BRITISH = re.compile(r"(?<=\w{3})our|(?<=\w{3}[iy])s(?=e$|ation$)|(?<=\w{2}[tb])re$|(?<=en)ce$")
_AMERICAN = {"our": "or", "s": "z", "re": "er", "ce": "se"}
_COMPARED = ("er", "est", "worse", "worst", "more", "most", "less", "least")
_ENDING = re.compile(
    r"[eyl]?|[a-z]?(?:ed|ing|er|or|al)|(?:at|ic?at)?ion|ate|ment|[ae]n(?:t|[cs]e)|i?ly|i?ness|ity|ive"
)
_LETTERS = re.compile(r"[^\W\d_]+")
_COMMON_ZIPF = 3.0
_SHORTEST_STEM = 4
# No misspelling is used more often than this: "teh" and "recieve" are near 3.
_COMMONEST_TYPO = 3.3
_EVERYDAY_ZIPF = 5.0
_SHORT_LETTERS = 4


@dataclass(frozen=True, slots=True)
class WordFacts:
    """`zipf` is the log10 of uses per billion words: 7 for "the", 0 for a word never seen.

    `known` says that the dictionary has the word, and `proper` that it has it as a name.
    """

    lemma: str
    zipf: float
    known: bool
    proper: bool
    tense: str


@lru_cache(maxsize=20_000)
def look_up(word: str) -> WordFacts:
    """Describe a lower-case word."""
    lemma = simplemma.lemmatize(word, "en", low_memory=True)
    # A name with its apostrophe left out: "obamas".
    if lemma == word and word.endswith("s") and _zipf(word[:-1]) > _zipf(word) + 0.5:
        lemma = word[:-1] if len(word) > 5 else word
    # "best" and "better" do not ask what "good" asks.
    form = word if word.endswith(_COMPARED) else lemma.lower()
    return WordFacts(
        lemma=_BRITISH.sub(lambda ending: _AMERICAN[ending[0]], form),
        zipf=max(_zipf(word), _zipf(form)),
        known=simplemma.is_known(word, "en", low_memory=True),
        proper=lemma[:1].isupper(),
        tense=_tense(word, form),
    )


def is_mostly_english(text: str) -> bool:
    """Whether most words of a lower-case text are common in English. Names and typos are not."""
    words = _LETTERS.findall(text)
    return sum(look_up(word).zipf >= _COMMON_ZIPF for word in words) > 0.7 * len(words)


def is_typo(typed: str, meant: str) -> bool:
    """Whether `typed` is no word of its own and is a slip away from the much commoner `meant`."""
    slips = 2 if len(meant) >= 7 and typed[0] == meant[0] and look_up(meant).known else 1
    if OSA.distance(typed, meant, score_cutoff=slips) > slips or not (typed + meant).isalpha():
        return False
    wrong, right = look_up(typed), look_up(meant)
    if wrong.known or wrong.zipf > _COMMONEST_TYPO or len(meant) < 3:
        return False
    if are_opposite(typed, meant):
        return False
    # Short names and acronyms are often one letter apart: pip and pipx, DHCP and HDCP.
    is_shuffled = sorted(typed) == sorted(meant)
    may_be_name = len(meant) <= _SHORT_LETTERS and right.zipf < _EVERYDAY_ZIPF
    if may_be_name and not (is_shuffled and right.known):
        return False
    if is_shuffled and right.zipf > wrong.zipf:
        return True
    # Technical terms are often one letter apart: react and preact, mysql and mssql, http and https.
    if len(meant) < 7 and (typed[0] != meant[0] or not right.known):
        return False
    # Among names and drugs, two changed letters often make another real word.
    if OSA.distance(typed, meant) > 1 and (right.proper or right.zipf < 3.5):
        return False
    return right.zipf >= wrong.zipf + 1.5


def are_related(a: str, b: str) -> bool:
    """Whether two words are forms of one, as "invent", "inventor" and "invention" are."""
    stem = Prefix.similarity(a, b)
    return any(
        _ENDING.fullmatch(a, end) and _ENDING.fullmatch(b, end)
        for end in range(max(stem - 2, _SHORTEST_STEM), stem + 1)
    )


def _tense(word: str, lemma: str) -> str:
    if word == lemma or word.endswith("s"):
        return ""
    return "ongoing" if word.endswith("ing") else "past"


def _zipf(word: str) -> float:
    hashes, zipfs = _frequencies()
    at = hashes.searchsorted(hash(word))
    return float(zipfs[at]) if at < len(hashes) and hashes[at] == hash(word) else 0.0


@cache
def _frequencies() -> tuple[NDArray[np.int64], NDArray[np.float64]]:
    """The sorted hashes of all English words, and their zipfs. A dict would take 36 MB, not 5."""
    by_rarity = read_cBpack(available_languages("large")["en"])
    hashes = np.fromiter((hash(word) for words in by_rarity for word in words), np.int64)
    each_zipf = [round(cB_to_zipf(-centibels), 2) for centibels in range(len(by_rarity))]
    zipfs = np.repeat(each_zipf, [len(words) for words in by_rarity])
    order = hashes.argsort()
    return hashes[order], zipfs[order]
