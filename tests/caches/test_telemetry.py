"""A tracer provider can be set up only once, so the application runs in a process of its own."""

import json
import subprocess
import sys

APPLICATION = """
import json, sys
from opentelemetry import trace
from opentelemetry.sdk.trace import TracerProvider
from opentelemetry.sdk.trace.export import SimpleSpanProcessor
from opentelemetry.sdk.trace.export.in_memory_span_exporter import InMemorySpanExporter
from askonce.caches import BlockingCaches
from tests.caches.entries import ACME, KEYS, LEFT_BY, get, invalidate, put

exporter, provider = InMemorySpanExporter(), TracerProvider()
provider.add_span_processor(SimpleSpanProcessor(exporter))
trace.set_tracer_provider(provider)

def compute():
    get(caches, "retrieval")
    return b"a secret"

with BlockingCaches(sys.argv[1], tiered=False) as caches:
    put(caches, "retrieval")
    caches.answer.get_or_compute(ACME, **KEYS["answer"], compute=compute)
    caches.retrieval.get_many(ACME, corpus_version=0, plan_hashes=["absent", "h"])
    for rule in LEFT_BY:
        invalidate(caches, rule)
print(json.dumps([json.loads(span.to_json()) for span in exporter.get_finished_spans()]))
"""


def test_each_call_has_a_span_with_its_name_and_outcome(url, pytestconfig):
    command = [sys.executable, "-c", APPLICATION, url]
    output = subprocess.check_output(command, cwd=pytestconfig.rootpath, text=True)
    assert "secret" not in output
    assert "acme" not in output
    spans = {span["name"].removeprefix("askonce."): span for span in json.loads(output)}
    assert " ".join(spans) == (
        "put get get_or_compute get_many "
        "invalidate_model invalidate_corpus invalidate_policy bump_corpus erase_tenant close"
    )

    def outcome(name):
        attributes = spans[name]["attributes"]
        return [attributes[f"askonce.{each}"] for each in ("cache", "hit", "reason")]

    assert outcome("get") == ["retrieval", True, "L1"]
    assert outcome("get_or_compute") == ["answer", False, "no_match"]
    assert outcome("get_many") == ["retrieval", False, "no_match"]
    assert spans["get"]["parent_id"] == spans["get_or_compute"]["context"]["span_id"]
