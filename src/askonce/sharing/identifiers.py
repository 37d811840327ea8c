"""Finds card numbers, IBANs, e-mail addresses and phone numbers by their form.

The cache calls `personal_identifier` before a lookup and before it stores an answer. A regular
expression finds what looks like a card number or an IBAN, and python-stdnum then checks it.
Every pattern has bounded repeats, so the time is linear in the text.
"""

import re
from itertools import accumulate
from math import gcd

_CARD = re.compile(
    r"""[2-6](?<![\w+].)(?<![0-9][.,-].)[0-9]{3}
        (?: [0-9]{10,15}
          | (?P<gap>[ .-]|\ -\ ) (?: [0-9]{4} (?P=gap) [0-9]{4} (?P=gap) [0-9]{4}
                                | [0-9]{6} (?P=gap) [0-9]{4,5} ) )
        (?!\w|[.-]\d)""",
    re.VERBOSE | re.ASCII,
)
_ISSUER = re.compile(r"3[0689]\d{12}|3[47]\d{13}|(?:2[2-7]|35|[456]\d)\d{14}|[46]\d{18}")
_IBAN = re.compile(r"\b(?=([A-Za-z]{2}[0-9]{2}(?:[ -]?[A-Za-z0-9]){11,30})\b)", re.ASCII)
# "git@host" is a remote and "logo@2x.png" a file.
_EMAIL = re.compile(r"@(?<=[\w+-]@)(?<!\bgit@)(?!\dx\.)(?:[\w-]{1,63}\.){1,5}[^\W\d_]{2}")
_PHONE = re.compile(
    r"""(?<![\w.+$€£/-])
        (?: (?<![\d)]\ ) \+[1-9] (?:[ ().-]{0,2}\d){9,14}             # +44 20 7946 0958
          | (?:1[ .-])? (?:\([2-9]\d\d\)\ ?|[2-9]\d\d[.-]) \d{3}[ .-]\d{4}   # (415) 555-0132
          | (?<!\d\ ) \(?0[1-9]\d{1,3}\)?[ -] \d{3,4}[ -]?\d{3,4}     # 020 7946 0958
          | 0[127]\d{9}                                               # 07946095812
          | (?<!\d\ ) 0[1-9] (?:[ .]\d\d){4}                          # 06 39 98 12 34
          | (?:phone|telephone|mobile|cell|tel|call|text|sms|whatsapp|my\ number)\b
            \D{1,20} \d(?:[ ()-]{0,2}\d){9,12}                        # call me on 4155550132
        ) (?!\w|[.:-]\d)""",
    re.VERBOSE | re.IGNORECASE | re.ASCII,
)
_SPACED_PHONE = re.compile(
    r"(?<![\w.,+$€£/-])(?<!\d )(?:1 )?([2-9]\d\d) ([2-9]\d\d) (\d{4})(?!\w|[ .,:-]\d| ?[%$€£])",
    re.ASCII,
)
_LONG_NUMBER = re.compile(r"[0-9０-９](?:[\s().．－‐-–-]{0,4}[0-9０-９]){8}")
_TO_ASCII = str.maketrans("０１２３４５６７８９＋．－‐‑‒–", "0123456789+.-----")
# Sizes and prices, as in "256 512 1024", share a factor. Under 1% of phone numbers do.
_LIST_FACTOR = 8
_SHORTEST_IBAN = 15


def personal_identifier(question: str, answer: str = "") -> str | None:
    """Name the first personal identifier found, never its value, or return None.

    Card numbers and IBANs count in either text. E-mail addresses and phone numbers count only in
    the question, because shared answers often say how to reach support.
    """
    if "@" in question and _EMAIL.search(question):
        return "an e-mail address in the question"
    for place, written in (("question", question), ("answer", answer)):
        if not _LONG_NUMBER.search(written):
            continue
        text = " ".join(written.translate(_TO_ASCII).split())
        if any(_is_iban(found[1]) for found in _IBAN.finditer(text)):
            return f"an IBAN in the {place}"
        if any(_is_card(found[0]) for found in _CARD.finditer(text)):
            return f"a card number in the {place}"
        if place == "question" and _has_phone(text):
            return "a phone number in the question"
    return None


def _has_phone(text: str) -> bool:
    spaced = (map(int, groups) for groups in _SPACED_PHONE.findall(text))
    return bool(_PHONE.search(text)) or any(gcd(*groups) < _LIST_FACTOR for groups in spaced)


def _is_card(text: str) -> bool:
    from stdnum import luhn  # imported late, because few texts get this far

    digits = "".join(filter(str.isdigit, text))
    is_round_list = all(digits.endswith(("00", "50"), 0, end) for end in (4, 8, 12, 16))
    return not is_round_list and bool(_ISSUER.fullmatch(digits)) and luhn.is_valid(digits)


def _is_iban(text: str) -> bool:
    from stdnum import iban

    # The pattern may have run on into the words that follow, so each group is tried as the last.
    beginnings = accumulate(text.replace("-", " ").split())
    return any(
        len(number) >= _SHORTEST_IBAN and iban.is_valid(number, check_country=False)
        for number in beginnings
    )
