"""Finds the material in a request, which must be equal for two requests to share an answer.

*Material* is the text that a request is about: a quotation, a program, or words that are to be
translated, corrected, spelled or counted. "Translate 'I bought a car'" and "Translate 'I purchased
a car'" mean the same to a model, yet their answers differ. So material is compared character by
character, and only the request around it may be reworded. `nearly_exact` and the match check's
vetoes call this. When in doubt it takes text for material, which can only cost a hit.

Every pattern here takes time in proportion to the text's length.
"""

import re

from askonce.matching.text import LETTER, shared_ends, words

_QUOTED = re.compile(
    r"""```(?:\w*\n)?(.+?)(?:```|\Z) | `([^`]+)` | "([^"]+)"
      | „([^„“”]+)[“”] | “([^“”]+)” | «\s?([^«»]+?)\s?» | 「([^「」]+)」 | 『([^『』]+)』
      | (?<![A-Za-zÀ-ž\d]) ' ((?:[^\n']|(?<=\w)'(?=[a-z]))+) ' (?![A-Za-zÀ-ž\d])""",
    re.VERBOSE | re.DOTALL,
)
_CODE_IN_A_LINE = re.compile(
    r"""(?<![A-Za-z_\d.]) [A-Za-z_][A-Za-z_\d.]{0,80} (?!\(s\)) [(\[] [ -~]{0,120} [)\]]  # a call
      | (?<![\w.]) (?!does|is\b|of\b) [A-Za-z_][\w.]{0,80} \ ?[=!<>]?=\ ? [^\s?,`]+  # x = 1
      | (?<!\S) (?=[!-~]{0,80}(?:[\[{]|[\\$][A-Za-z])) [!-~]*[!-+\-/-9<->@-_a-~]  # [a-z]+, $HOME
      | \b(?:SELECT|INSERT|UPDATE|DELETE)\b [^\n]{1,200}? \b(?:FROM|INTO|SET)\ [^\n?`"]+""",
    re.VERBOSE,
)
_CODE_LINE = re.compile(r"^(?:\t| {2})|[A-Za-z_\d][(\[](?!s\))|[;{}]$|\w ?[-+*/:]?= ?\S|^\$ ")
_YAML_KEY = re.compile(r"[\w.-]+:(?: \S+)?")

# Requests to work on a text, as the start of a word, in the languages that are used most.
_TASK = re.compile(
    r"""\b(?: translat | (?:do|would|to|can)\ (?:\w+\ )?say\b | spell | misspel | proofread
          | gramm?at | gramm[ae]r | grammaire | gramática | punctuat | rephras | paraphras | reword
          | rewrit | summari[sz] | tl;?dr | anagram | rhym | pronounc | capitali[sz]e
          | how\ many\ (?:letter|word|character|syllable|vowel|consonant|\w'?s\b)
          | count\ (?:the\ )?(?:letter|word|character|syllable|vowel|consonant)
          | tradu[cizkç] | übersetz | vertaal | (?:prze)?tłumacz | çevir | terjemah | dịch\ (?!vụ)
          | se\ (?:dice|diz|escribe|escreve) | si\ (?:dice|scrive) | (?:dit|écrit)-on
          | (?:sagt|schreibt)\ man | buchstab | rechtschreib | deletre | épel | ortogra | orthogra
          | переведи | перевести\ на | пишется | орфограф | ترجم | अनुवाद )
      | 翻译 | 翻譯 | 翻訳 | 訳して | 怎么[说写读拼] | 造句 | 语法 | 文法 | 添削 | 번역 | 맞춤법""",
    re.VERBOSE | re.IGNORECASE,
)
# These words have many other uses. They announce material only before a colon.
_TASK_BEFORE_A_COLON = re.compile(
    r"""\b(?: this | these | following | below | correct | fix | check | improve | shorten | edit
          | count | sort | reverse | convert | explain | debug | run | solve | simplify
          | sentence | text | code | corrig\w* | correggi | korrigier\w* | diese[nrs]? | folgende\w*
          | siguiente | suivante? | seguente | seguinte | frase | phrase | satz | исправь\w* | صحح
          | in(?:to)?\ (?:english|french|spanish|german|italian|chinese|japanese) )\b
      | 以下 | 下面 | 这句 | 这段 | 修改 | 次の | この文 | 다음 | 문장""",
    re.VERBOSE | re.IGNORECASE,
)
_COLON = re.compile(r":\s|：")
_CLAUSE_END = re.compile(r"[.?!]\s|[\n。？！]| - ")
_LABEL = r"(?:the\ (?:word|phrase|sentence|name)\ )?"
_UNQUOTED = re.compile(
    rf"""\b(?:translate|say|se\ di(?:ce|z)|si\ dice|dit-on|sagt\ man)\ {_LABEL}
            ([^\n?]{{1,200}})\ (?:in|into|to|en|em|auf)\ \w+
       | \b(?:spell(?:\ out)?+|pronounce|spelling\ of|rhymes?\ with|anagrams?\ of)\ {_LABEL} (\w+)
       | \b(?:letters|words|characters|syllables|vowels|consonants|\w's)\ (?:are\ )?(?:there\ )?
            in\ {_LABEL} ([^\n?.,]+)
       | \bis\ {_LABEL} (?!(?:it|this|the|my|your)\ )
            ([^\n?]{{1,200}})\ (?:spel[lt]\w*|grammatical\w*)""",
    re.VERBOSE | re.IGNORECASE,
)
_SHORTEST_PASSAGE = 3  # words. Fewer, in a sentence of their own, are a greeting or thanks.
_MOST_SEARCHES = 8  # each one reads the whole of the other text


def material_differs(a: str, b: str) -> str | None:
    """The start of some material that only one of the two texts has, or None."""
    ours, theirs = material(a), material(b)
    if ours != theirs and set(ours) == set(theirs):
        return ours[0]  # the same pieces in another order, as in replace "x" with "y"
    if not ours and not theirs:
        return _changed_within_a_task(a, b)
    return _missing(ours, b, theirs) or _missing(theirs, a, ours)


def material(text: str) -> list[str]:
    """The pieces of material in a text, whose apostrophes `composed` has made plain."""
    text = text.replace("\r\n", "\n").rstrip()
    quoted = [match[match.lastindex or 0].strip("\n") for match in _QUOTED.finditer(text)]
    if "```" in text:
        return quoted
    if passage := _program(text) or _after_a_colon(text):
        is_one_quotation = _QUOTED.fullmatch(passage.rstrip(".?"))
        return quoted if is_one_quotation else [passage]
    if marked := [*_CODE_IN_A_LINE.findall(text.replace("`", " ")), *quoted]:
        return marked
    if not (task := _TASK.search(text)):
        return []
    if passage := _beside_the_request(text, task):
        return [passage]
    return [match[match.lastindex or 0] for match in _UNQUOTED.finditer(text)]


def _program(text: str) -> str | None:
    """The lines of a text that holds code, without a request on its first or last line."""
    lines = text.strip("\n").split("\n")
    if len(lines) < 2 or not any(map(_CODE_LINE.search, lines)):
        return None
    if _is_request(lines[0], ":：?？."):
        del lines[0]
    if _is_request(lines[-1], "?？.!"):
        del lines[-1]
    return "\n".join(lines).strip("\n")


def _is_request(line: str, endings: str) -> bool:
    is_code = _CODE_LINE.search(line) or _YAML_KEY.fullmatch(line)
    is_statement = line.startswith(("if ", "for ", "while ", "with ", "class "))
    return line.endswith(tuple(endings)) and not is_code and not is_statement


def _after_a_colon(text: str) -> str | None:
    start = 0
    unquoted = _QUOTED.sub(lambda quotation: "_" * len(quotation[0]), text)
    for colon in _COLON.finditer(unquoted):
        clause = _CLAUSE_END.split(unquoted[start : colon.start()])[-1]
        if _TASK.search(clause) or _TASK_BEFORE_A_COLON.search(clause):
            return text[colon.end() :].strip()
        start = colon.end()
    return None


def _beside_the_request(text: str, task: re.Match[str]) -> str | None:
    """The sentences after the one that names the task, or else those before it."""
    *_, after = _CLAUSE_END.split(text[task.end() :], maxsplit=1)
    request_start = len(_CLAUSE_END.split(text[: task.start()])[-1])
    before = text[: task.start() - request_start].rstrip(" -\n")
    for passage in (after if len(after) < len(text) - task.end() else "", before):
        if len(words(passage)) >= _SHORTEST_PASSAGE:
            return passage.strip()
    return None


def _missing(pieces: list[str], other: str, others_pieces: list[str]) -> str | None:
    """A piece that the other text lacks. The other may have it without the quotation marks."""
    marked = set(others_pieces)
    unmarked = [piece for piece in pieces if piece not in marked]
    # A plain question may name a "Pending" status as pending. A task on a text may not.
    flags = 0 if marked or _TASK.search(other) else re.IGNORECASE
    for count, piece in enumerate(unmarked):
        if count == _MOST_SEARCHES or piece.lower() not in other.lower():
            return piece
        if not re.search(rf"(?<!{LETTER}){re.escape(piece)}(?!{LETTER})", other, flags):
            return piece
    return None


def _changed_within_a_task(a: str, b: str) -> str | None:
    """Where the same task is named in the same words, a changed word is part of its material."""
    ours, theirs = _TASK.search(a), _TASK.search(b)
    if not ours or not theirs or ours[0].lower() != theirs[0].lower():
        return None
    words_a, words_b = words(a), words(b)
    start, end = shared_ends(words_a, words_b)
    changed = [side[start : len(side) - end] for side in (words_a, words_b)]
    is_small_edit = max(map(len, changed)) <= 2 and (all(changed) or (start and end))
    return " ".join(changed[0] or changed[1]) if is_small_edit else None
