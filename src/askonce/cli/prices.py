"""`askonce prices`, which calls `admin/prices.py`."""

import click

from askonce.cli import options, terminal


@click.group("prices")
def command() -> None:
    """The models' prices that savings are worked out with, in dollars a million tokens."""


@command.command("list")
@options.url_and_namespace
@options.as_json
def list_(url: str | None, namespace: str, as_json: bool) -> None:
    """Print your own prices, and the list prices of the models that have been used."""
    from askonce.admin.connection import reading
    from askonce.admin.prices import read_prices

    with reading(url) as connection:
        prices = read_prices(connection, namespace)
    if as_json:
        terminal.print_json(prices)
    else:
        rows = [
            (
                price["model"],
                *(f"${price[kind]:g}" for kind in ("input", "output", "cached")),
                "you" if price["is_own"] else "list price",
            )
            for price in prices
        ]
        terminal.print_table(["Model", "Input", "Output", "Cached input", "From"], rows)


@command.command("set")
@click.argument("model")
@click.option("--input", "input_", type=float, required=True, metavar="DOLLARS")
@click.option("--output", type=float, required=True, metavar="DOLLARS")
@click.option(
    "--cached",
    type=float,
    metavar="DOLLARS",
    help="For input from the provider's prompt cache. Default: as --input.",
)
@options.url_and_namespace
def set_(
    model: str, input_: float, output: float, cached: float | None, url: str | None, namespace: str
) -> None:
    """Set your own price for a model and its dated versions. It covers past calls too."""
    from askonce.admin.connection import writing
    from askonce.admin.prices import set_price
    from askonce.backend.prices import Price

    price = Price(input_, output, input_ if cached is None else cached)
    with writing(url) as connection:
        set_price(connection, namespace, model, price)


@command.command()
@click.argument("model")
@options.url_and_namespace
def reset(model: str, url: str | None, namespace: str) -> None:
    """Go back to a model's list price."""
    from askonce.admin.connection import writing
    from askonce.admin.prices import set_price

    with writing(url) as connection:
        set_price(connection, namespace, model, None)
