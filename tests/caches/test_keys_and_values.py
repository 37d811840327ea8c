"""Keys, values and hashes: each round-trips or is a ValueError, and never a driver's error."""

import asyncio
import gc
import json
import uuid
from types import SimpleNamespace

import numpy as np
import pytest

from askonce.caches import (
    BlockingAnswerCache,
    Caches,
    ChunkRef,
    Embedding,
    MemoryAnswerCache,
    RequestContext,
    plan_hash,
    text_hash,
)
from tests.caches.entries import ACME, ALL, KEYS, VALUES, fill, get, put, served


def chunks(**metadata):
    return [ChunkRef("chunk", "document", "docs", 1.0, metadata)]


def test_a_bad_key_is_refused_in_every_part(caches):
    for bad in ["", " ", "a\0b", "\ud800", "x" * 257, None, 1.5, True]:
        for name, key in KEYS.items():
            for call in (get, put):
                with pytest.raises(ValueError, match="tenant_id"):
                    call(caches, name, SimpleNamespace(tenant_id=bad))
                for part in key:
                    with pytest.raises(ValueError, match=part):
                        call(caches, name, **{part: bad})
    with pytest.raises(ValueError, match="tenant_id"):
        RequestContext("")


def test_the_longest_and_oddest_keys_round_trip(open_caches):
    random = np.random.default_rng(0)
    odd = ["'; --%s {a:text} \\ 😀" + random.bytes(116).hex() for _ in range(5)]
    writer, reader = open_caches(namespace=odd[0]), open_caches(namespace=odd[0])
    key = {"model_id": odd[1], "model_version": odd[2], "text_hash": odd[3]}
    put(writer, "embedding", RequestContext(odd[4]), **key)
    assert get(reader, "embedding", RequestContext(odd[4]), **key) == VALUES["embedding"]


def test_a_bad_value_is_refused_and_replaces_nothing(caches):
    fill(caches)
    for name, options, message in [
        ("embedding", {"value": [0.1]}, "must be an Embedding"),
        ("retrieval", {"value": ["chunk"]}, "list of ChunkRef"),
        ("retrieval", {"value": chunks(pages=(1, 2))}, "no tuples"),
        ("retrieval", {"value": chunks(pages={1: 2})}, "strings as keys"),
        ("retrieval", {"value": chunks(when=object())}, "JSON values"),
        ("retrieval", {"value": [ChunkRef("c", "d", "docs", float("nan"))]}, "score"),
        ("retrieval", {"corpus_id": ""}, "corpus_id"),
        ("answer", {"value": "text"}, "must be bytes"),
        ("answer", {"value": bytes(16_000_001)}, "over the limit"),
        ("answer", {"ttl_seconds": -1}, "ttl_seconds"),
        ("answer", {"personal": "no"}, "personal"),
        ("answer", {"query": "a question"}, "must be a Query"),
    ]:
        with pytest.raises(ValueError, match=message):
            put(caches, name, **options)
    assert served(caches) == ALL


def test_metadata_may_be_nested_100_levels_deep(caches):
    inner = json.loads("[" * 99 + "]" * 99)
    put(caches, "retrieval", value=chunks(deep=inner))
    assert get(caches, "retrieval") == chunks(deep=inner)
    with pytest.raises(ValueError, match="100 levels"):
        put(caches, "retrieval", value=chunks(deep=[inner]))


def test_a_tenant_id_may_be_a_number_or_a_uuid(caches):
    for id in (7, uuid.UUID(int=7)):
        fill(caches, SimpleNamespace(tenant_id=id))
        assert served(caches, RequestContext(str(id))) == ALL


def test_an_embedding_cannot_be_changed(caches):
    value = Embedding(given := np.ones(3))
    given[0] = 2
    put(caches, "embedding", value=value)
    for each in (value, get(caches, "embedding")):
        assert each.vector.tolist() == [1, 1, 1]
        with pytest.raises(ValueError, match="WRITEABLE"):
            each.vector.flags.writeable = True


@pytest.mark.parametrize("vector", [[], [[1.0]], "text", [None]])
def test_an_embedding_is_a_flat_list_of_numbers(vector):
    with pytest.raises(ValueError, match="flat sequence"):
        Embedding(vector)


def test_hashes_are_stable():
    assert text_hash("abc") == "ba7816bf8f01cfea414140de5dae2223b00361a396177a9cb410ff61f20015ad"
    assert plan_hash({"k": 5, "filter": ["é"]}) == text_hash('{"filter":["é"],"k":5}')
    with pytest.raises(ValueError, match="JSON"):
        plan_hash({"filter": {"a set"}})


async def test_the_blocking_form_works_inside_an_event_loop_and_awaits_nothing():
    cache = BlockingAnswerCache(awaited := MemoryAnswerCache())
    with pytest.raises(ValueError, match="cannot await"):
        cache.get_or_compute(ACME, **KEYS["answer"], compute=lambda: asyncio.sleep(0, b"a"))
    assert cache.get_or_compute(ACME, **KEYS["answer"], compute=lambda: b"b") == b"b"
    assert await awaited.get(ACME, **KEYS["answer"]) == b"b"


async def test_one_cache_keeps_its_connections_open_by_itself(url):
    cache = Caches(url).answer
    gc.collect()
    await asyncio.sleep(0.05)
    assert await cache.get(ACME, **KEYS["answer"]) is None
