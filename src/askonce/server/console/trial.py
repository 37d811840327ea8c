"""The page that tries a question. It uses `explain`, which counts and stores nothing.

A question is only ever compared within one partition. Nobody could type a partition's context, so
the form lists the partitions that hold answers, and names each by one of its entries.
"""

from typing import Annotated

from fastapi import APIRouter, Form, Request, Response

from askonce.admin.entries import find_partitions
from askonce.server.access import QuestionReader
from askonce.server.console.rendering import page
from askonce.server.reading import read

router = APIRouter()

_PARTITIONS = 100
_WORTH_SHOWING = 0.4  # `explain` lists the entry that names the partition, however far it is


@router.get("/console/try")
async def trial_form(
    request: Request, caller: QuestionReader, tenant: str = "", beside: int | None = None
) -> Response:
    """The partition of the entry `beside` comes first, and so is the one that is selected."""
    selection = caller.selection(tenant or None)
    partitions = await read(caller, find_partitions, selection, beside, _PARTITIONS)
    return page(request, "trial.html", selection=selection, partitions=partitions, question="")


@router.post("/console/try")
async def trial(
    request: Request,
    caller: QuestionReader,
    question: Annotated[str, Form()],
    beside: Annotated[int, Form()],
    tenant: Annotated[str, Form()] = "",
) -> Response:
    selection = caller.selection(tenant or None)
    partitions = await read(caller, find_partitions, selection, beside, _PARTITIONS)
    question = question.replace("\r\n", "\n")  # which is how a browser sends a line break
    form = {"selection": selection, "partitions": partitions, "question": question}
    try:
        if not partitions or not partitions[0]["is_named"]:
            raise ValueError("the answers there have changed. Choose where to ask again")
        found = await caller.cache.explain(partitions[0]["tenant"], question, entry_id=beside)
    except ValueError as error:
        return page(request, "trial.html", 400, **form, problem=str(error))
    served = next((each for each in found if each.passed), None)
    candidates = [each for each in found if each.passed or each.similarity >= _WORTH_SHOWING]
    return page(request, "trial.html", **form, served=served, candidates=candidates)
