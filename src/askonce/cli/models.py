"""`askonce models`, which calls `admin/models.py`."""

import shlex
from pathlib import Path

import click


@click.group("models")
def command() -> None:
    """Prepare the models for hosts with no network."""


@command.command()
@click.argument("folder", type=click.Path(file_okay=False, resolve_path=True, path_type=Path))
def download(folder: Path) -> None:
    """Put every model in FOLDER, ready to run. This needs no database.

    With ASKONCE_MODELS=FOLDER, askonce then downloads nothing and only reads the folder.
    """
    from rich.filesize import decimal

    from askonce.admin.models import download_models

    for model in download_models(folder):
        size = sum(file.stat().st_size for file in model.iterdir())
        click.echo(f"{decimal(size):>9}  {model.name}")
    click.echo(f"To use them: export ASKONCE_MODELS={shlex.quote(str(folder))}")
