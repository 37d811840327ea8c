"""The options that say how `replay` and `calibrate` match questions."""

from typing import TYPE_CHECKING

import click

if TYPE_CHECKING:
    from askonce.matching import MatchCheck

no_check = click.option("--no-check", is_flag=True, help="Match by cosine similarity alone.")
no_model = click.option("--no-model", is_flag=True, help="Use the word check without the model.")
language = click.option("--language", metavar="TAG", help="Of rows that name none. Default: en.")


def chosen_check(no_check: bool, no_model: bool) -> "MatchCheck | bool":
    """What those flags ask for, in a form that `check=` takes."""
    from askonce.matching import MatchCheck

    return False if no_check else MatchCheck(model=False if no_model else None)
