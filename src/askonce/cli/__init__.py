"""The `askonce` command. Each file beside this one is a command that parses, calls and prints.

Commands import what they call inside their function, so that `--help` stays quick.
"""

from importlib import import_module
from typing import Any

import click

from askonce.errors import AskonceError, UnavailableError

COMMANDS = [
    *("ask", "calibrate", "db", "demo", "doctor", "entries", "explain", "export", "import"),
    *("purge", "replay", "report", "stats", "sweep"),
]


class _Failure(click.ClickException):
    def __init__(self, error: Exception, exit_code: int) -> None:
        from askonce.cli.terminal import printable

        super().__init__(printable(str(error), keep="\n"))
        self.exit_code = exit_code  # type: ignore[misc]


class _Commands(click.Group):
    """Loads a command's file when it is named, and turns errors into exit codes."""

    def list_commands(self, ctx: click.Context) -> list[str]:
        return COMMANDS

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        if cmd_name not in COMMANDS:
            return None
        module = "import_" if cmd_name == "import" else cmd_name
        command: click.Command = import_module(f"askonce.cli.{module}").command
        return command

    def invoke(self, ctx: click.Context) -> Any:
        try:
            return super().invoke(ctx)
        except BrokenPipeError:
            raise  # Click ends quietly on this, as `askonce export | head` should.
        except UnavailableError as error:
            raise _Failure(error, 3) from None
        except (AskonceError, ValueError, OSError) as error:
            raise _Failure(error, 2) from None


@click.group(cls=_Commands, context_settings={"help_option_names": ["-h", "--help"]})
@click.version_option(package_name="askonce")
def main() -> None:
    """A semantic answer cache on Postgres. It uses the database in ASKONCE_DATABASE_URL.

    Exit codes: 0 done, 1 the answer is no, 2 bad input or set-up, 3 the database or a model
    is unavailable.
    """
