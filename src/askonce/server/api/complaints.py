"""The routes that act on a complaint: reporting a wrong hit, and a tenant's distinct terms."""

from fastapi import APIRouter
from pydantic import Field

from askonce.semantic.complaints import ReportOutcome
from askonce.server.access import Reporter
from askonce.server.api.bodies import RequestBody, ResponseBody, Tenant

router = APIRouter(tags=["Complaints"])


class ReportWrong(RequestBody):
    hit_id: str = Field(examples=["1842089487552064513-7be03437911ddeae"])
    """From `get`, or from the proxy's Askonce-Hit-Id header. It lasts as long as its entry."""
    tenant: Tenant = None


class Reported(ResponseBody):
    outcome: ReportOutcome
    """The pair of questions is blocked, or the entry is purged if one only repeated the other."""


class SetTerms(RequestBody):
    terms: list[str] = Field(examples=[["Starter", "Business", "Business Plus"]])
    tenant: Tenant = None


class TermList(ResponseBody):
    terms: list[str]


@router.post("/report-wrong")
async def report_wrong(body: ReportWrong, caller: Reporter) -> Reported:
    """Report a wrong hit. Its two questions, and rewordings of them, then miss each other for good.

    An id that the tenant does not have is a 404.
    """
    tenant = caller.tenant(body.tenant)
    return Reported(outcome=await caller.cache.report_wrong(body.hit_id, tenant=tenant))


@router.put("/distinct-terms")
async def set_distinct_terms(body: SetTerms, caller: Reporter) -> TermList:
    """Replace the terms that are never interchangeable in a tenant. An empty list removes them."""
    tenant = caller.tenant(body.tenant)
    await caller.cache.set_distinct_terms(tenant, body.terms)
    return await distinct_terms(caller, tenant)


@router.get("/distinct-terms")
async def distinct_terms(caller: Reporter, tenant: Tenant = None) -> TermList:
    """List a tenant's distinct terms."""
    return TermList(terms=await caller.cache.distinct_terms(caller.tenant(tenant)))
