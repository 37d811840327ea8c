"""The Prometheus metrics. `Service` has one `Metrics`, and `health.py` serves them.

With several workers, `launch.py` names a folder in which each worker keeps its figures. Whichever
worker is scraped adds them all up.
"""

import os
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cache

from prometheus_client import CollectorRegistry, Counter, Histogram, Metric, generate_latest
from prometheus_client.multiprocess import MultiProcessCollector
from prometheus_client.registry import Collector

_BUCKETS_S = (0.001, 0.0025, 0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1, 2.5, 5, 10, 30, 60, 300)


class Metrics:
    def __init__(self) -> None:
        self._registry = registry = CollectorRegistry()
        requests = Histogram(
            "askonce_request_duration_seconds",
            "Requests, and how long they took to the last byte. A 499 is a caller that hung up.",
            ["namespace", "route", "status"],
            buckets=_BUCKETS_S,
            registry=registry,
        )
        calls = Counter(
            "askonce_calls",
            "The cache's reads and writes, by outcome and reason.",
            ["namespace", "outcome", "reason"],
            registry=registry,
        )
        tokens = Counter(
            "askonce_saved_tokens",
            "What the answers that hit had cost to generate.",
            ["namespace"],
            registry=registry,
        )
        # Finding the series for some labels takes longer than adding to it.
        self._requests = cache(requests.labels)
        self._calls = cache(calls.labels)
        self._tokens = cache(tokens.labels)

    def count_request(self, namespace: str, route: str, status: int, seconds: float) -> None:
        """The namespace is empty for a request that has no good key."""
        self._requests(namespace, route, status).observe(seconds)

    def count_calls(
        self, namespace: str, outcome: str, reason: str, calls: int, tokens: int
    ) -> None:
        self._calls(namespace, outcome, reason).inc(calls)
        if outcome == "hit":
            self._tokens(namespace).inc(tokens)

    def text(self, namespace: str) -> bytes:
        """The figures of one namespace, in Prometheus's text format."""
        is_shared = "PROMETHEUS_MULTIPROC_DIR" in os.environ
        everything = MultiProcessCollector(None) if is_shared else self._registry  # type: ignore[no-untyped-call]
        return generate_latest(_OfNamespace(everything, namespace))


@dataclass
class _OfNamespace:
    everything: Collector
    namespace: str

    def collect(self) -> Iterator[Metric]:
        for metric in self.everything.collect():
            metric.samples = [
                each for each in metric.samples if each.labels["namespace"] in ("", self.namespace)
            ]
            yield metric
