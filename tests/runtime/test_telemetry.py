"""A provider can be set up only once, so each test runs its application in a process of its own."""

import json
import subprocess
import sys

import pytest
from prometheus_client.parser import text_string_to_metric_families

OPEN = """
import asyncio, json, os, sys
from askonce import AsyncSemanticCache, SemanticCache
from tests.support import ACME, WORDS, answer

cache = SemanticCache(url=sys.argv[1], **WORDS)
cache.get(ACME, "before there is a provider")
assert not [name for name in sys.modules if name.startswith("opentelemetry")]
"""
TRACED = """
from opentelemetry import trace
from opentelemetry.sdk.trace import TracerProvider
from opentelemetry.sdk.trace.export import SimpleSpanProcessor
from opentelemetry.sdk.trace.export.in_memory_span_exporter import InMemorySpanExporter
from askonce.runtime import telemetry

assert not telemetry.enabled()
exporter, provider = InMemorySpanExporter(), TracerProvider()
provider.add_span_processor(SimpleSpanProcessor(exporter))
trace.set_tracer_provider(provider)

def generate(question):
    with trace.get_tracer("app").start_as_current_span("model"):
        return answer("a secret answer")

def fail(question):
    raise RuntimeError(question)

cache.ask(ACME, "what is the secret word", generate)
asyncio.run(AsyncSemanticCache(url=sys.argv[1], **WORDS).get(ACME, "so what is the secret word"))
cache.lookup(ACME, [1, 0])
try:
    cache.ask(ACME, "another secret", fail)
except RuntimeError:
    pass
cache.invalidate_source("policy")

from askonce.integrations.langchain import LangChainCache
LangChainCache(cache, ACME).lookup("a secret prompt", "model")

os.environ["ASKONCE_TRACE_QUESTIONS"] = "true"
cache.get(ACME, "a secret of my own", personal=True)
cache.get(ACME, "a question to show")
print(json.dumps([json.loads(span.to_json()) for span in exporter.get_finished_spans()]))
"""
SCRAPED = """
from urllib.request import urlopen
from opentelemetry import metrics
from opentelemetry.exporter.prometheus import PrometheusMetricReader
from opentelemetry.sdk.metrics import MeterProvider
from prometheus_client import start_http_server

metrics.set_meter_provider(MeterProvider(metric_readers=[PrometheusMetricReader()]))
server, _ = start_http_server(0, "127.0.0.1")
for _ in range(3):
    cache.ask(ACME, "a secret question", lambda _: answer(tokens=40))
cache.close()
print(urlopen(f"http://127.0.0.1:{server.server_port}/metrics").read().decode())
"""


@pytest.fixture
def application(url, pytestconfig):
    def run(code):
        command = [sys.executable, "-c", OPEN + code, url]
        output = subprocess.check_output(command, cwd=pytestconfig.rootpath, text=True)
        assert "secret" not in output
        assert "acme" not in output
        return output

    return run


def test_spans_tell_the_outcome_and_no_text(application):
    model, miss, hit, lookup, failed, purge, integrated, _, shown = json.loads(application(TRACED))
    assert model["parent_id"] == miss["context"]["span_id"]
    assert (miss["name"], miss["attributes"]["askonce.reason"]) == ("askonce.ask", "no_match")
    assert [event["name"] for event in miss["events"]] == ["askonce.miss", "askonce.stored"]
    assert hit["attributes"] == {
        "askonce.cache": "semantic",
        "askonce.operation": "get",
        "askonce.hit": True,
        "askonce.reason": "similar",
        "askonce.similarity": pytest.approx((5 / 6) ** 0.5),
        "askonce.entry_id": hit["attributes"]["askonce.entry_id"],
        "askonce.hit_id": hit["attributes"]["askonce.hit_id"],
    }
    assert lookup["attributes"]["askonce.hit"] is False
    assert failed["status"] == {"status_code": "ERROR"}
    assert failed["attributes"]["error.type"] == "RuntimeError"
    assert (purge["name"], integrated["name"]) == ("askonce.invalidate_source", "askonce.get")
    assert shown["attributes"]["askonce.question"] == "a question to show"


def test_prometheus_scrapes_the_metrics(application):
    families = text_string_to_metric_families(application(SCRAPED))
    samples = [sample for family in families for sample in family.samples]

    def value(name, **labels):
        labels = {f"askonce_{label}": text for label, text in labels.items()}
        [found] = [s for s in samples if s.name == name and labels.items() <= s.labels.items()]
        return found.value

    assert value("askonce_calls_total", cache="semantic", outcome="hit", reason="exact") == 2
    assert value("askonce_calls_total", outcome="miss", reason="no_match") == 1
    assert value("askonce_calls_total", namespace="default", outcome="stored") == 1
    assert value("askonce_saved_tokens_total") == 80
    assert value("askonce_saved_time_seconds_total") > 0
    assert value("askonce_operation_duration_seconds_count", operation="ask", hit="true") == 2
