"""Splitting a chat request's messages into the question and the rest.

`chat.py` calls `split`. The *question* is matched by meaning, and the *rest* must be equal.
A message that may hold retrieved text goes into the rest as well, and so matches only itself.
"""

from askonce.integrations.own_words import is_own_words
from askonce.integrations.shapes import Json, require
from askonce.validation import MAX_QUESTION_BYTES, checked_name

_ROLES = ("system", "developer", "user", "assistant")
_TEXT_PARTS = ("text", "input_text")


def split(messages: list[Json], named: str | None) -> tuple[str, object]:
    """Return the question, and everything else in the messages as a JSON value.

    `named` is the part of the last message that the application says is the question.
    """
    *history, last = messages
    require(last["role"] == "user", "the last message is not the user's")
    require(not any(map(_involves_a_tool, messages)), "the turn follows a tool result")
    parts = _parts(last)
    texts = {at: part["text"] for at, part in enumerate(parts) if part["type"] in _TEXT_PARTS}
    at = max(texts, key=lambda at: (bool(named and named in texts[at]), at))
    text = texts[at]
    # An application may send the question first, and a passage as a second part or message.
    alone = len(texts) == 1 and not (history and history[-1].get("role") == "user")
    if named and named in text:
        before, question, after = text.rpartition(named)
        rest = [before, after]
    elif not named and is_own_words(text.strip(), alone):
        question, rest = text, ["", ""]
    else:
        question, rest = text, [text]
    parts[at] = {**parts[at], "text": rest}
    checked_name("question", question, MAX_QUESTION_BYTES)
    return question, [*history, {**last, "content": parts}]


def _parts(message: Json) -> list[Json]:
    content = message.get("content") or []
    return [
        {"type": "text", "text": part} if isinstance(part, str) else part
        for part in ([content] if isinstance(content, str) else content)
    ]


def _involves_a_tool(message: Json) -> bool:
    if "role" not in message:  # Items of the Responses API that are not messages have no role.
        return bool(message["type"] != "reasoning")
    return message["role"] not in _ROLES or any(
        part.get("type", "").endswith("tool_result") for part in _parts(message)
    )
