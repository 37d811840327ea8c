"""The page that tries a question. It uses `explain`, which counts and stores nothing.

A question is only ever compared within one partition. Nobody could type a partition's context, so
the form lists the partitions that hold answers, and names each by one of its entries.
"""

from typing import Annotated

from fastapi import APIRouter, Form, Request, Response

from askonce.admin.entries import find_partitions
from askonce.errors import UnknownIdError
from askonce.server.console.pages import Reader
from askonce.server.console.rendering import page
from askonce.server.reading import read

router = APIRouter()

_PARTITIONS = 100
_WORTH_SHOWING = 0.4  # `explain` lists the entry that names the partition, however far it is


@router.get("/console/try")
async def trial_form(
    request: Request, caller: Reader, tenant: str = "", beside: int | None = None
) -> Response:
    """The partition of the entry `beside` comes first, and so is the one that is selected."""
    selection = caller.selection(tenant or None)
    partitions = await read(caller, find_partitions, selection, beside, _PARTITIONS)
    return page(request, "trial.html", selection=selection, partitions=partitions, question="")


@router.post("/console/try")
async def trial(
    request: Request,
    caller: Reader,
    question: Annotated[str, Form()],
    beside: Annotated[int, Form()],
    tenant: Annotated[str, Form()] = "",
) -> Response:
    selection = caller.selection(tenant or None)
    partitions = await read(caller, find_partitions, selection, beside, _PARTITIONS)
    question = question.replace("\r\n", "\n")  # which is how a browser sends a line break
    outcome: dict[str, object]
    try:
        if not partitions or not partitions[0]["is_named"]:
            raise UnknownIdError("the answers there have changed. Choose where to ask again")
        where = partitions[0]["tenant"]
        found = await caller.cache.explain(where, question, entry_id=beside)
    except ValueError as error:
        outcome = {"problem": str(error)}
    else:
        outcome = {
            "served": next((each for each in found if each.passed), None),
            "candidates": [c for c in found if c.passed or c.similarity >= _WORTH_SHOWING],
        }
    values = {"selection": selection, "partitions": partitions, "question": question}
    return page(request, "trial.html", 400 if "problem" in outcome else 200, **values, **outcome)
