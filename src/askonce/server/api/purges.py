"""A route for each kind of purge. All of them end in `backend/purges.py`."""

from typing import Annotated

from fastapi import APIRouter
from pydantic import Field

from askonce.backend.purges import BUMP_CORPUS, BY_RULE, PurgeFunction, run_purge
from askonce.runtime.methods import steps_of
from askonce.runtime.steps import Steps, run_async
from askonce.semantic.engine import Engine
from askonce.server.access import Caller, Purger
from askonce.server.api.bodies import RequestBody, ResponseBody, Tenant, TenantOrAll
from askonce.validation import checked_name

router = APIRouter(tags=["Purges"])

_Name = Annotated[str, Field(examples=["v1"])]


class PurgeAll(RequestBody):
    dry_run: bool = False
    """Only count what would go."""


class PurgeTenant(PurgeAll):
    tenant: Tenant = None


class PurgeSources(PurgeAll):
    sources: list[str] = Field(examples=[["returns"]])
    tenant: TenantOrAll = None


class SyncSources(PurgeTenant):
    # A failed export gives an empty list, which would mean that every source is gone.
    hashes: dict[str, str] = Field(min_length=1, examples=[{"returns": "9f86d081"}])
    """Every source that the tenant has, with its content hash."""


class PurgeEntry(PurgeTenant):
    entry_id: str = Field(pattern="^[0-9]{1,19}$", examples=["1842089487552064513"])


class PurgeScope(PurgeTenant):
    language: str = Field(examples=["en"])
    prompt_version: _Name


class PurgePromptVersion(PurgeAll):
    prompt_version: _Name
    tenant: TenantOrAll = None


class Corpus(RequestBody):
    corpus_id: str = Field(examples=["manuals"])
    tenant: Tenant = None


class PurgeModel(RequestBody):
    model_id: str = Field(examples=["e5-small"])
    model_version: _Name
    tenant: Tenant = None


class PurgePolicy(RequestBody):
    policy_version: _Name
    tenant: Tenant = None


class Purged(ResponseBody):
    removed: int
    """How many entries and values went, or would go in a dry run."""


class Bumped(ResponseBody):
    version: int
    """The corpus's new version."""


@router.post("/purge/sources")
async def purge_sources(body: PurgeSources, caller: Purger) -> Purged:
    """Remove every answer built from any of these sources, and refuse those still on their way."""
    tenant = caller.selection(body.tenant).tenant
    purge = caller.cache.invalidate_sources(body.sources, tenant=tenant, dry_run=body.dry_run)
    return Purged(removed=await purge)


@router.post("/sync-sources")
async def sync_sources(body: SyncSources, caller: Purger) -> Purged:
    """Remove the answers that cite a source that has changed, is gone or had no hash before.

    If any source is new, the answers that cite nothing are removed too.
    """
    tenant = caller.tenant(body.tenant)
    purge = caller.cache.sync_sources(body.hashes, tenant=tenant, dry_run=body.dry_run)
    return Purged(removed=await purge)


@router.post("/purge/entry")
async def purge_entry(body: PurgeEntry, caller: Purger) -> Purged:
    """Remove one entry, and the others of its learned group. An unknown id removes nothing."""
    tenant = caller.tenant(body.tenant)
    purge = caller.cache.invalidate_entry(int(body.entry_id), tenant=tenant, dry_run=body.dry_run)
    return Purged(removed=await purge)


@router.post("/purge/scope")
async def purge_scope(body: PurgeScope, caller: Purger) -> Purged:
    """Remove a tenant's entries of one language and prompt version."""
    scope = caller.tenant(body.tenant), body.language, body.prompt_version
    return Purged(removed=await caller.cache.invalidate_scope(scope, dry_run=body.dry_run))


@router.post("/purge/prompt-version")
async def purge_prompt_version(body: PurgePromptVersion, caller: Purger) -> Purged:
    """Remove every entry of a prompt version."""
    tenant, version = caller.selection(body.tenant).tenant, body.prompt_version
    purge = caller.cache.invalidate_prompt_version(version, tenant=tenant, dry_run=body.dry_run)
    return Purged(removed=await purge)


@router.post("/purge/tenant")
async def purge_tenant(body: PurgeTenant, caller: Purger) -> Purged:
    """Remove a tenant's entries, retrievals and answers. Its settings, reports and counts stay."""
    tenant = caller.tenant(body.tenant)
    return Purged(removed=await caller.cache.invalidate_tenant(tenant, dry_run=body.dry_run))


@router.post("/erase-tenant")
async def erase_tenant(body: PurgeTenant, caller: Purger) -> Purged:
    """Remove every row that names a tenant, except its keys."""
    tenant = caller.tenant(body.tenant)
    return Purged(removed=await caller.cache.erase_tenant(tenant, dry_run=body.dry_run))


@router.post("/purge/all")
async def purge_all(body: PurgeAll, caller: Purger) -> Purged:
    """Remove every entry, retrieval and answer of the namespace. It takes a key for all tenants."""
    caller.require_all_tenants()
    return Purged(removed=await caller.cache.invalidate_all(dry_run=body.dry_run))


@router.post("/purge/corpus")
async def purge_corpus(body: Corpus, caller: Purger) -> Purged:
    """Remove a corpus from the retrieval and answer caches."""
    name = checked_name("corpus_id", body.corpus_id)
    return Purged(removed=await _in_three_caches(caller, BY_RULE["corpus"], body.tenant, name=name))


@router.post("/bump-corpus")
async def bump_corpus(body: Corpus, caller: Purger) -> Bumped:
    """Raise a corpus's version, and remove it from the retrieval and answer caches."""
    name = checked_name("corpus_id", body.corpus_id)
    return Bumped(version=await _in_three_caches(caller, BUMP_CORPUS, body.tenant, name=name))


@router.post("/purge/model")
async def purge_model(body: PurgeModel, caller: Purger) -> Purged:
    """Remove a model version from the embedding cache."""
    model = {
        "name": checked_name("model_id", body.model_id),
        "version": checked_name("model_version", body.model_version),
    }
    return Purged(removed=await _in_three_caches(caller, BY_RULE["model"], body.tenant, **model))


@router.post("/purge/policy")
async def purge_policy(body: PurgePolicy, caller: Purger) -> Purged:
    """Remove a policy version from the answer cache."""
    name = checked_name("policy_version", body.policy_version)
    return Purged(removed=await _in_three_caches(caller, BY_RULE["policy"], body.tenant, name=name))


async def _in_three_caches(
    caller: Caller, purge: PurgeFunction, tenant: str | None, **names: str
) -> int:
    """The server opens no `Caches`, so their purges use the semantic cache's connections."""

    def invalidate(engine: Engine) -> Steps[int]:
        return run_purge(engine.backend, purge, None, tenant=caller.tenant(tenant), **names)

    return await run_async(steps_of(caller.cache, invalidate))
