"""`askonce demo`, which asks a few questions in a scratch namespace and then erases them."""

from functools import partial

import click

from askonce import Answer, make_scope
from askonce.cli import options


@click.command("demo")
@options.url
def command(url: str | None) -> None:
    """Tell a short shop story, on the real database and models."""
    import secrets

    from askonce import SemanticCache

    with SemanticCache(url=url, namespace=f"demo-{secrets.token_hex(4)}") as cache:
        click.echo("Loading the models. The first run downloads them.", err=True)
        cache.load_models(["en", "es"])
        cache.invalidate_all(dry_run=True)  # raises if the database is down, as `ask` would not

        def ask(
            scene: str,
            question: str,
            reply: str,
            tenant: str = "acme",
            language: str = "en",
            personal: bool = False,
        ) -> None:
            answer = Answer(reply, sources=["returns-page"], personal=personal)
            result = cache.ask(make_scope(tenant, language, "v1"), question, lambda _: answer)
            label, colour = ("HIT ", "green") if result.hit else ("MISS", "yellow")
            why = result.reason + (f", cosine {result.similarity:.2f}" if result.similarity else "")
            why += f": {result.detail}" if result.detail and not result.hit else ""
            if scene:
                click.secho(f"\n{scene}", bold=True)
            click.echo(f"  [{tenant}] {question}")
            click.echo(f"  {click.style(label, fg=colour)} {result.answer}  ({why})")

        opened, reworded = "Can I return opened earphones?", "Can opened earphones be returned?"
        try:
            ask("The first customer's answer is generated.", opened, "No, for hygiene reasons.")
            ask("A paraphrase hits.", reworded, "No, for hygiene reasons.")
            ask("A look-alike misses.", "Can I return unopened earphones?", "Yes, within 30 days.")
            spanish = partial(ask, language="es")
            spanish("The same cache serves Spanish.", "¿Cuánto tarda la devolución?", "Una semana.")
            spanish("A paraphrase hits.", "cuanto tiempo demora una devolucion", "Una semana.")
            spanish("A look-alike misses.", "¿Cuánto cuesta la devolución?", "Es gratis.")
            ask("Another tenant misses.", opened, "Yes, within 60 days.", tenant="globex")
            ask(
                "A personal answer is not stored.",
                "Where is my parcel?",
                "In Leeds.",
                personal=True,
            )
            ask("", "Where is my parcel?", "In Lyon.", personal=True)
            purged = cache.invalidate_source("returns-page", tenant="acme")
            scene = f"Acme changes its returns page, which purges {purged} answers."
            ask(scene, reworded, "Yes, within 14 days.")
        finally:
            cache.flush()
            for tenant in ("acme", "globex"):
                cache.erase_tenant(tenant)
