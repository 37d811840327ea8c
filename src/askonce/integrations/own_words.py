"""Telling a message that a person wrote from a prompt that holds retrieved text.

`question.py` matches only the first kind by meaning. Two prompts that are mostly one passage look
alike whatever they ask, and no model can be trusted to notice that one fact in it has changed.

A sentence is *impersonal* if it could come from a document. A message is the asker's own if it has
none of a prompt template's marks, and little of it is impersonal. The lists of polite and personal
words only count in favour of that, so a word that they lack costs a hit and cannot cause a wrong
one.
"""

import re

# Lengths, in characters. A "letter" is a message with a greeting or a sign-off.
_LONGEST_LETTER = 1_200
_LONGEST_NOTE = 500
_LONGEST_ONE_LINER = 300
_LONGEST_LEAD_IN = 100
_LONGEST_SHORT_LINE = 60
_LONGEST_SIGN_OFF = 35
_MOST_SIGNATURE_LINES = 8

_TEMPLATE_MARK = re.compile(
    r"""(?<!for\ )\b(?:context|passages?|documents?|sources?|excerpts?|articles?|snippets?|results?
          |kontext|contexto|contexte|contesto|контекст)\ ?\d{0,3}\ ?:
      | [.!?\n]\s{0,4}(?:question|query|answer|a)\ ?: | (?:上下文|资料|文档)[:：]
      | </\w+> | ``` | \"\"\" | ^(?:\[\d+\]|\#+\ |---|===|>)""",
    re.IGNORECASE | re.MULTILINE | re.VERBOSE,
)
_SUBJECT = re.compile(r"(?:subject|re|fwd?|attn):.{0,80}", re.IGNORECASE)
_GREETING = re.compile(
    r"""(?:hi|hello|hey|dear|greetings|good\ (?:morning|afternoon|evening|day)|to\ whom
          |hallo|guten|sehr\ geehrte[rs]?|liebe[rs]?|bonjour|bonsoir|salut|madame|monsieur
          |hola|buen[oa]s|estimad[oa]s?|olá|bom\ dia|boa\ tarde|prezad[oa]s?|ciao|buongiorno
          |salve|gentile|beste|hej|dzień\ dobry|merhaba|здравствуйте|привет|добрый
          |مرحبا|السلام|xin\ chào)\b | 你好|您好|こんにちは|お世話に|안녕하세요|नमस्ते""",
    re.IGNORECASE | re.VERBOSE,
)
_COURTESY = re.compile(
    r"""\b(?:thanks?|thx|cheers|regards|sincerely|best\ wishes|please|sorry|apolog\w+|hope
          |appreciated?|sent\ from|danke?|grü(?:ß|ss)e?n?|bitte|merci|cordialement|gracias
          |saludos?|atentamente|obrigad[oa]|grazie|saluti|bedankt|groet\w*|tack|dziękuję
          |teşekkür\w*|спасибо|уважением|شكرا|cảm\ ơn)\b
      | ^--$ | 谢谢|ありがとう|よろしく|감사합니다|धन्यवाद""",
    re.IGNORECASE | re.VERBOSE,
)
_FIRST_PERSON = re.compile(
    r"""(?-i:\bI\b(?!\.)) | \bi\ (?:am|was|have|had|need|want|can|just)\b | \b[ij]['’]\w
      | \b(?:me|my|myself|ich|mich|mir|mein\w{0,2}|je|moi|mon|mes|yo|mis?|tengo|quiero|necesito
          |quisiera|estoy|meu|minha|tenho|mi[oa]|vorrei|ik|mijn|jag|mój|moj[ae]|benim
          |я|меня|мне|мо[йяеи]|أنا|tôi)\b | 我(?!们)|私(?!たち)|저는|제가|मैं|मुझे|मेर[ाीे]""",
    re.IGNORECASE | re.VERBOSE,
)
# Help articles say "we" too, so this counts only between a greeting and a sign-off.
_FIRST_PERSON_PLURAL = re.compile(
    r"\b(?:we|us|our|wir|uns|unser\w{0,2}|nous|notre|nos|nuestr[oa]s?|noss[oa]s?|мы)\b|我们",
    re.IGNORECASE,
)
_SENTENCE_BREAK = re.compile(r"(?<=[.!?؟।])\s+|(?<=[。！？])")
_WRAPPED_LINE_BREAK = re.compile(r"(?<=[^\n]{50}[\w,])\r?\n(?=[a-z]|I\b)")
_QUESTION_MARKS = ("?", "？", "؟")
_SENTENCE_ENDS = (*_QUESTION_MARKS, ".", "。", "।")
_COMMAS = (",", "，", "،")


def is_own_words(text: str, alone: bool) -> bool:
    """Whether the text reads as something a person typed, with no passage pasted into it.

    `alone` says that no other text came with it. Then one short line is given more trust.
    """
    if not text or len(text) > _LONGEST_LETTER or _TEMPLATE_MARK.search(text):
        return False
    lines = [line.strip() for line in _WRAPPED_LINE_BREAK.sub(" ", text).splitlines()]
    lines = [line for line in lines if line]
    if alone and len(lines) == 1 and len(text) <= _LONGEST_ONE_LINER:
        is_one_sentence = len(_sentences(text)) == 1
        return is_one_sentence or _impersonal_length(lines) <= max(_LONGEST_LEAD_IN, len(text) / 2)
    has_subject = len(lines) > 1 and bool(_SUBJECT.fullmatch(lines[0]))
    if has_subject:
        del lines[0]
    greets_on_own_line = _is_formula(lines[0], _GREETING.match(lines[0]))
    greets = has_subject or greets_on_own_line or bool(_GREETING.match(lines[0]))
    sign_off = _sign_off_position(lines)
    if not greets and sign_off is None:
        is_mostly_own = _impersonal_length(lines) <= len(text) / 3
        return len(text) <= _LONGEST_NOTE and is_mostly_own and all(map(_is_own_line, lines))
    body = lines[1 if greets_on_own_line else 0 : sign_off]
    footer = [line for line in lines[sign_off:] if not _is_name_line(line)] if sign_off else []
    if greets and len(_sentences(" ".join(body))) == len(body) == 1:
        body = body if len(body[0]) > _LONGEST_LEAD_IN else []  # It can only be the request itself.
    is_framed = greets and sign_off is not None
    return _impersonal_length(body, is_framed) + _impersonal_length(footer) <= len(text) / 2


def _sign_off_position(lines: list[str]) -> int | None:
    """The first of the closing lines that is like "Many thanks,", or else a name at the end."""
    for at in range(max(1, len(lines) - _MOST_SIGNATURE_LINES), len(lines)):
        line, below = lines[at], lines[at + 1 :]
        if (
            len(line) <= _LONGEST_SIGN_OFF
            and _is_formula(line, _COURTESY.search(line))
            and not (below and _has_digit(below[0]))
            and not any(each.endswith(_QUESTION_MARKS) for each in below)
        ):
            return at
    last = lines[-1]
    is_name = len(last) <= _LONGEST_SIGN_OFF and last.istitle() and last.replace(" ", "").isalpha()
    return len(lines) - 1 if is_name and len(lines) > 1 else None


def _is_formula(line: str, word: re.Match[str] | None) -> bool:
    """Whether the line is like "Dear team," or "Many thanks", given the polite word found in it."""
    is_short = len(line) <= _LONGEST_SHORT_LINE and not line.endswith(_QUESTION_MARKS)
    return is_short and not _has_digit(line) and (bool(word) or line.endswith(_COMMAS))


def _is_name_line(line: str) -> bool:
    return len(line) <= _LONGEST_SHORT_LINE and not line.endswith(_SENTENCE_ENDS)


def _is_own_line(line: str) -> bool:
    """Whether the line has no impersonal sentence, or opens with a statement about the writer."""
    first = _sentences(line)[0]
    is_about_writer = _FIRST_PERSON.search(first) and not first.endswith(_QUESTION_MARKS)
    return bool(is_about_writer) or not _impersonal_length([line])


def _impersonal_length(lines: list[str], we_is_the_writer: bool = False) -> int:
    """The length of the sentences that could come from a document.

    Those are the ones that do not ask anything, speak of the writer, or make a polite remark.
    """
    return sum(
        len(sentence)
        for line in lines
        for sentence in _sentences(line)
        if not (
            sentence.endswith(_QUESTION_MARKS)
            or _FIRST_PERSON.search(sentence)
            or (we_is_the_writer and _FIRST_PERSON_PLURAL.search(sentence))
            or _GREETING.match(sentence)
            or (_COURTESY.search(sentence) and not _has_digit(sentence))
        )
    )


def _has_digit(text: str) -> bool:
    return any(map(str.isdigit, text))


def _sentences(line: str) -> list[str]:
    return [sentence for sentence in _SENTENCE_BREAK.split(line) if sentence]
