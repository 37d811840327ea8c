"""Spot identifiers that make a question or an answer one person's own.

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
_IBAN_LENGTHS = {
    country: length
    for length, countries in {
        15: "NO",
        16: "BE",
        18: "DK FI FO GL NL",
        19: "MK SI",
        20: "AT BA EE KZ LT LU XK",
        21: "CH HR LI LV",
        22: "BG BH CR DE GB GE IE ME RS VA",
        23: "AE GI IL IQ OM",
        24: "AD CZ ES MD PK RO SA SE SK TN",
        25: "PT",
        26: "IS TR",
        27: "FR GR IT MC SM",
        28: "AL AZ BY CY DO GT HU LB PL SV",
        29: "BR EG PS QA UA",
        30: "JO KW MU",
        31: "MT",
        33: "RU",
    }.items()
    for country in countries.split()
}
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
    digits = "".join(filter(str.isdigit, text))
    is_round_list = all(digits.endswith(("00", "50"), 0, end) for end in (4, 8, 12, 16))
    if is_round_list or not _ISSUER.fullmatch(digits):
        return False
    luhn = sum(sum(divmod(int(d) << (i % 2), 10)) for i, d in enumerate(reversed(digits)))
    return luhn % 10 == 0


def _is_iban(text: str) -> bool:
    length = _IBAN_LENGTHS.get(text[:2].upper(), 0)
    groups = text.replace("-", " ").split()
    # The pattern may have run on into the words that follow.
    if length not in accumulate(map(len, groups)):
        return False
    iban = "".join(groups)[:length]
    return int("".join(str(int(c, 36)) for c in iban[4:] + iban[:4])) % 97 == 1
