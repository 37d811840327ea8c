"""SQL with named, typed parameters, compiled once."""

import re
from collections.abc import Callable, Mapping
from hashlib import sha256
from typing import Any

from askonce.db.wire import encoder

_PARAMETER = re.compile(r"\{(\w+):([^}]+)\}")


class Statement:
    """SQL in which `{name:type}` is a parameter, always sent apart from the text."""

    def __init__(self, sql: str, *, before_17: str | None = None) -> None:
        """`before_17` says the same, with the same parameters, for the planners of 15 and 16."""
        self.sql = sql
        self._before_17 = before_17 or sql
        self.name = b"askonce_" + sha256(sql.encode()).hexdigest()[:16].encode()
        self._types = dict(_PARAMETER.findall(sql))
        self._encoders = [(name, encoder(type)) for name, type in self._types.items()]
        self.formats = [1] * len(self._types)  # all binary

    def encode(self, values: Mapping[str, Any]) -> list[bytes | None]:
        return [
            None if (value := values[name]) is None else encode(value)
            for name, encode in self._encoders
        ]

    def with_placeholders(self, placeholder: Callable[[str], str]) -> str:
        """The SQL in a driver's own style of parameters."""
        return _substituted(self.sql, placeholder)

    def for_server(self, pgvector_schema: str, version: int = 170_000) -> bytes:
        """The SQL to send. It names pgvector's schema, which may be off the search path."""
        numbers = {name: f"${number}" for number, name in enumerate(self._types, 1)}
        sql = _substituted(self._before_17 if version < 170_000 else self.sql, numbers.__getitem__)
        sql = sql.replace(" AS vector)", f" AS {pgvector_schema}.vector)")
        return sql.replace("<=>", f"OPERATOR({pgvector_schema}.<=>)").encode()


def _substituted(sql: str, placeholder: Callable[[str], str]) -> str:
    return _PARAMETER.sub(lambda found: f"CAST({placeholder(found[1])} AS {found[2]})", sql)
