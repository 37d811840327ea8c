"""SQL with named, typed parameters, compiled once."""

import re
from collections.abc import Callable, Mapping
from hashlib import sha256
from typing import Any

from askonce.postgres.wire import encoder

_PARAMETER = re.compile(r"\{(\w+):([^}]+)\}")


class Statement:
    """SQL in which `{name:type}` is a parameter, always sent apart from the text."""

    def __init__(self, sql: str) -> None:
        self.sql = sql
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
        return _PARAMETER.sub(
            lambda found: f"CAST({placeholder(found[1])} AS {found[2]})", self.sql
        )

    def for_server(self, pgvector_schema: str) -> bytes:
        """The SQL to send. It names pgvector's schema, which may be off the search path."""
        numbers = {name: f"${number}" for number, name in enumerate(self._types, 1)}
        sql = self.with_placeholders(numbers.__getitem__)
        sql = sql.replace(" AS vector)", f" AS {pgvector_schema}.vector)")
        return sql.replace("<=>", f"OPERATOR({pgvector_schema}.<=>)").encode()
