"""A SQLAlchemy Core query, compiled once so that `Connection` can run it prepared on libpq.

Modules build their statements from the models when they are imported, and pass them to
`Database.query`. SQLAlchemy's own execution would take longer than a whole lookup.

A `bindparam` without a value is a parameter, which is always sent apart from the SQL. Any other
value in a query is a constant, and is written into the SQL, where the planner can see it.
"""

from collections.abc import Iterable, Sequence
from functools import cached_property
from hashlib import sha256
from typing import Any

from sqlalchemy import (
    ARRAY,
    BigInteger,
    BindParameter,
    ClauseElement,
    ColumnElement,
    Double,
    TableValuedAlias,
    Text,
    Uuid,
    and_,
    bindparam,
    func,
    select,
)
from sqlalchemy.dialects.postgresql.base import PGCompiler, PGDialect
from sqlalchemy.types import TypeEngine, UserDefinedType

from askonce.db.adapters import register_record, type_id

TEXTS, INTEGERS, FLOATS, HASHES = ARRAY(Text), ARRAY(BigInteger), ARRAY(Double), ARRAY(Uuid)

_DIALECT = PGDialect(paramstyle="named")  # type: ignore[no-untyped-call]


def param(name: str, type_: Any = Text) -> BindParameter[Any]:
    """A parameter of the given SQLAlchemy type."""
    return bindparam(name, type_=type_)


def params_for(*columns: Any) -> list[BindParameter[Any]]:
    """A parameter with the name and type of each column."""
    return [param(column.key, column.type) for column in columns]


def equal_to_params(*columns: Any) -> ColumnElement[bool]:
    """The condition that each column equals the parameter of the same name."""
    return and_(*(column == param(column.key, column.type) for column in columns))


def seconds(amount: ColumnElement[Any]) -> ColumnElement[Any]:
    """An interval of this many seconds."""
    return func.make_interval(0, 0, 0, 0, 0, 0, amount)


def unnested(**array_types: Any) -> TableValuedAlias:
    """Unnest these array parameters into a table, with a column of the same name for each."""
    arrays = (param(name, type_) for name, type_ in array_types.items())
    return func.unnest(*arrays).table_valued(*array_types).render_derived()


def as_columns(names: Iterable[str], rows: Iterable[Sequence[Any]]) -> dict[str, list[Any]]:
    """Turn rows into one list for each column, which is how a statement takes many rows."""
    return dict(zip(names, map(list, zip(*rows, strict=True)), strict=True))


def record_type(name: str, *columns: Any) -> UserDefinedType[Any]:
    """A composite type whose fields have the types of these columns. Its values are tuples."""
    register_record(name, {column.key: _type_name(column.type) for column in columns})

    class Record(UserDefinedType[Any]):
        def get_col_spec(self, **_: Any) -> str:
            return name

    return Record()


def _type_name(type_: TypeEngine[Any]) -> str:
    return type_.compile(_DIALECT).partition(" COLLATE")[0]


class Statement:
    def __init__(
        self, query: Any, *, before_17: ClauseElement | None = None, repeatable: bool = True
    ) -> None:
        """`before_17` means the same as `query`, written for the planners of Postgres 15 and 16.

        A statement is `repeatable` if running it twice is harmless. Only then is it sent again
        after its reply was lost.
        """
        self.repeatable = repeatable
        self.query = query
        self._before_17 = before_17

    @classmethod
    def calling(
        cls, function: str, /, *, repeatable: bool = True, **parameter_types: Any
    ) -> "Statement":
        """Call one of the functions in `db/sql` with these parameters, in this order."""
        parameters = (param(name, type_) for name, type_ in parameter_types.items())
        return cls(select(getattr(func.askonce, function)(*parameters)), repeatable=repeatable)

    @cached_property
    def _compiled(self) -> "_Compiler":
        return _Compiler(self.query, {})

    @cached_property
    def name(self) -> bytes:
        """What the statement is prepared under."""
        return b"askonce_" + sha256(self._compiled.string.encode()).hexdigest()[:16].encode()

    @cached_property
    def parameter_names(self) -> list[str]:
        return list(self._compiled.types)

    @cached_property
    def parameter_type_ids(self) -> list[int]:
        return [type_id(name) for name in self._compiled.types.values()]

    def sql(self, pgvector_schema: str = "public", server_version: int = 170_000) -> bytes:
        """The text to send. It names pgvector's schema, which may be off the search path."""
        compiled = self._compiled
        if self._before_17 is not None and server_version < 170_000:
            compiled = _Compiler(self._before_17, compiled.types)
        sql = compiled.string.replace(" AS VECTOR)", f" AS {pgvector_schema}.vector)")
        return sql.replace("<=>", f"OPERATOR({pgvector_schema}.<=>)").encode()


class _Compiler(PGCompiler):
    """Writes parameters as libpq takes them, and collects their type names in `types`."""

    def __init__(self, query: ClauseElement, types: dict[str, str]) -> None:
        self.types = dict(types)
        super().__init__(_DIALECT, query)

    def visit_bindparam(self, bindparam: BindParameter[Any], *_: Any, **options: Any) -> str:
        if not bindparam.required:
            return str(self.render_literal_bindparam(bindparam))  # type: ignore[no-untyped-call]
        type_name = self.types.setdefault(bindparam.key, _type_name(bindparam.type))
        return f"CAST(${list(self.types).index(bindparam.key) + 1} AS {type_name})"
