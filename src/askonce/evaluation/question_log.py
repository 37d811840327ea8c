"""Reads the log that `replay` runs: a table of questions, or JSON Lines of chat requests.

A request is split as the integrations split it. Its *question* is matched by meaning, and its
*context*, which is the model, the settings and the other messages, must be equal.
"""

from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from askonce.integrations.question import split
from askonce.keys import digest
from askonce.scope import Scope, checked_scope
from askonce.tables import Row, read_rows
from askonce.validation import MAX_ANSWER_BYTES, MAX_QUESTION_BYTES, canonical_json, checked_name

UNKNOWN = "(not in the log)"

_COLUMNS = ["answer", "tenant", "scope", "language", "prompt_version"]
# A log mixes a request's fields with its own, such as a time or an id, which would make every
# context differ. So only these count.
_SETTINGS = (
    *("model", "system", "instructions", "previous_response_id", "conversation", "prompt"),
    *("tools", "tool_choice", "response_format", "text", "reasoning", "reasoning_effort"),
    *("temperature", "top_p", "seed", "n", "stop", "user", "safety_identifier"),
    *("max_tokens", "max_completion_tokens", "max_output_tokens"),
)


@dataclass(frozen=True, slots=True)
class LoggedQuestion:
    """A question as it was asked, with the right answer if that is known.

    `context` is as in `SemanticCache.get`. A request that is not `cacheable` counts as a miss.
    """

    question: str
    answer: str | None = None
    scope: Scope = (UNKNOWN, "en", UNKNOWN)
    context: object = None
    cacheable: bool = True

    def __post_init__(self) -> None:
        checked_name("question", self.question, MAX_QUESTION_BYTES)
        checked_scope(self.scope)
        if self.answer is not None:
            checked_name("answer", self.answer, MAX_ANSWER_BYTES)


def read_log(path: str | Path, language: str = "en") -> list[LoggedQuestion]:
    """Read the column question and any of answer, tenant (or scope), language, prompt_version.

    In JSON Lines, a request to OpenAI's chat completions or Responses may stand for the question.
    """
    return [_logged(row, language) for row in read_rows(path, ["question"], _COLUMNS)]


def _logged(row: Row, language: str) -> LoggedQuestion:
    tenant = "/".join(filter(None, [row.get("tenant"), row.get("scope")])) or UNKNOWN
    scope = tenant, row.get("language") or language, row.get("prompt_version") or UNKNOWN
    if "question" not in row.raw and (request := _request_in(row.record or {})):
        with row.naming_errors():
            return _from_request(request, row.get("answer"), scope)
    question = row.string("question")
    with row.naming_errors():
        return LoggedQuestion(question, row.get("answer"), scope)


def _request_in(line: Mapping[str, object]) -> Mapping[str, Any] | None:
    """The line itself, or the request that a batch file or a proxy's log wraps."""
    for request in (line, line.get("body"), line.get("request")):
        if isinstance(request, dict) and request.keys() & {"messages", "input"}:
            return request
    return None


def _from_request(request: Mapping[str, Any], answer: str | None, scope: Scope) -> LoggedQuestion:
    messages = request.get("messages", request.get("input"))
    if isinstance(messages, str) and "messages" not in request:
        messages = [{"role": "user", "content": messages}]
    try:
        *earlier, last = messages
        if last.get("role") == "assistant" and isinstance(last.get("content"), str):
            messages, answer = earlier, answer or last["content"].strip() or None
        try:
            question, rest = split(messages, None)
        except ValueError:  # It follows a tool's result, for example, or has no text.
            return LoggedQuestion(UNKNOWN, scope=scope, cacheable=False)
    except (ValueError, LookupError, TypeError, AttributeError):
        raise ValueError(
            "messages must be a list of objects with a role and text content"
        ) from None
    settings = {name: request[name] for name in _SETTINGS if request.get(name) is not None}
    context = digest(canonical_json("the request", [settings, rest])).hex()
    return LoggedQuestion(question, answer, scope, context)
