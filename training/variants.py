"""Other ways in which people type the same message. tune_model.py applies them at random.

They are applied to pairs of both labels alike, so that the model learns to look past them.
"""

import random
import unicodedata

# Greetings, then closings.
COURTESY = {
    "en": (
        "Hi,|Hello there!|Good morning.|Hey team,\n|Dear support,\n|Quick question:|Sorry to ask.",
        "Thanks!|Thank you, {}|\nBest regards,\n{}|Cheers|\n{}|Any help appreciated.|please",
    ),
    "ar": ("مرحبا،|السلام عليكم،|لو سمحت", "شكرا|وشكرا جزيلا|من فضلك"),
    "de": ("Hallo,|Guten Tag,\n|Kurze Frage:", "Danke!|\nViele Grüße\n{}|Vielen Dank im Voraus."),
    "es": ("Hola,|Buenos días.|Una consulta:", "Gracias.|\nUn saludo,\n{}|por favor"),
    "fr": ("Bonjour,|Salut !|Petite question :", "Merci !|\nCordialement,\n{}|svp"),
    "it": ("Ciao,|Buongiorno,|Scusate,", "Grazie!|\nCordiali saluti,\n{}|per favore"),
    "ja": (
        "すみません、|こんにちは。|お世話になります。",
        "よろしくお願いします。|教えてください。",
    ),
    "ko": ("안녕하세요,|혹시|문의드립니다.", "감사합니다.|답변 부탁드려요."),
    "pt": ("Olá,|Bom dia!|Uma dúvida:", "Obrigado!|\nAtenciosamente,\n{}|por favor"),
    "ru": ("Здравствуйте!|Подскажите,|Добрый день.", "Спасибо!|Заранее спасибо.|пожалуйста"),
    "zh": ("你好，|请问|您好，想问一下，", "谢谢！|麻烦了|急，在线等"),
}
NAMES = ["Ana", "Tom Weber", "Priya", "J. Costa", "Mehmet", "Claire Dubois", "Sam", "Olga"]


def variant(text: str, language: str, rng: random.Random) -> str:
    if rng.random() < 0.06 and len(text) > 20:
        text = with_typo(text, rng)
    if rng.random() < 0.08 and language in COURTESY and "\n" not in text:
        greeting, closing = (rng.choice([*each.split("|"), ""]) for each in COURTESY[language])
        text = f"{greeting} {text} {closing.format(rng.choice(NAMES))}".strip()
    if rng.random() < 0.15:
        text = without_accents(text)
    if rng.random() < 0.15:
        text = text.lower().strip("¿?？.。 ")
    return text


def with_typo(text: str, rng: random.Random) -> str:
    """Swap two letters, or drop one, inside a long word."""
    places = [at for at in range(3, len(text) - 3) if text[at - 3 : at + 3].isalpha()]
    if not places or " " not in text:
        return text
    at = rng.choice(places)
    return text[:at] + rng.choice([text[at + 1] + text[at], text[at + 1]]) + text[at + 2 :]


def without_accents(text: str) -> str:
    """Only Latin letters lose theirs. In other scripts a mark often makes another letter."""
    bare = (unicodedata.normalize("NFD", char)[0] for char in text)
    return "".join(x if x.isascii() else char for x, char in zip(bare, text, strict=True))
