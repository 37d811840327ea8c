"""Reading and overriding the prices that savings are worked out with, for `askonce prices`."""

from sqlalchemy import Connection, delete, select
from sqlalchemy.dialects.postgresql import insert

from askonce.admin.connection import Record, records
from askonce.backend.prices import Price, list_price
from askonce.db import models
from askonce.validation import checked_name, checked_number

_Row = models.Price


def read_prices(connection: Connection, namespace: str) -> list[Record]:
    prices = select(_Row.model, _Row.input, _Row.output, _Row.cached, _Row.is_own)
    return records(connection, prices.filter_by(namespace=namespace).order_by(_Row.model))


def set_price(connection: Connection, namespace: str, model: str, own: Price | None) -> None:
    """Set a model's price for past and future calls. None goes back to its list price, if any."""
    key = {"namespace": checked_name("namespace", namespace), "model": checked_name("model", model)}
    if (price := own or list_price(model)) is None:
        connection.execute(delete(_Row).filter_by(**key))
        return
    new = {
        kind: checked_number(f"the {kind} price", dollars, 0, 1e6)
        for kind, dollars in price._asdict().items()
    } | {"is_own": own is not None}
    add = insert(_Row).values(**key, **new)
    connection.execute(add.on_conflict_do_update(constraint="prices_pkey", set_=new))
