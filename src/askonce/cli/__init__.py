"""The `askonce` command.

Each file beside this one, except the shared ones, defines a `command` that parses, calls and
prints. Commands import what they call inside their function, so that `--help` stays quick.
"""

from importlib import import_module
from pkgutil import iter_modules
from typing import Any

import click

from askonce.cli.terminal import printable
from askonce.errors import AskonceError, UnavailableError

_SHARED = ("opening", "options", "terminal")
_MODULES = [module.name for module in iter_modules(__path__) if module.name not in _SHARED]


class _Commands(click.Group):
    """Turns the errors of every command into a message and an exit code."""

    def invoke(self, ctx: click.Context) -> Any:
        try:
            return super().invoke(ctx)
        except BrokenPipeError:
            raise  # Click ends quietly on this, as `askonce export | head` should.
        except (AskonceError, ValueError, OSError) as error:
            click.ClickException(printable(str(error), keep="\n")).show()
            ctx.exit(3 if isinstance(error, UnavailableError) else 2)


@click.group(
    cls=_Commands,
    commands=[import_module(f"askonce.cli.{name}").command for name in _MODULES],
    context_settings={"help_option_names": ["-h", "--help"]},
)
@click.version_option(package_name="askonce")
def main() -> None:
    """A semantic answer cache on Postgres. It uses the database in ASKONCE_DATABASE_URL.

    Exit codes: 0 done, 1 the answer is no, 2 bad input or set-up, 3 the database or a model
    is unavailable.
    """
