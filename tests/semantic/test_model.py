"""The cache against a plain Python model of its rules."""

import math
from itertools import count

from hypothesis import settings
from hypothesis import strategies as st
from hypothesis.stateful import RuleBasedStateMachine, initialize, invariant, rule
from hypothesis.stateful import run_state_machine_as_test as run_machine

from askonce.vectors import unit_vector
from tests.support import ACME, GLOBEX, Clock

TTL_S = 10
scopes = st.sampled_from([ACME, GLOBEX])
vectors = st.tuples(*[st.integers(-2, 3)] * 3)
sources = st.sampled_from("abc")


def cosine(a, b):
    lengths = math.hypot(*a) * math.hypot(*b)
    return round(sum(x * y for x, y in zip(a, b, strict=True)) / lengths, 9) if lengths else -2


def test_it_behaves_as_the_model(open_cache):
    numbers = count()

    class Machine(RuleBasedStateMachine):
        @initialize(threshold=st.sampled_from([-1, 0, 0.5, 0.8, 1]))
        def open(self, threshold):
            self.threshold, self.clock, self.entries, self.hits = threshold, Clock(), [], []
            self.missed = {}  # the sources purged since each scope and direction last missed
            self.cache = open_cache(threshold, TTL_S, self.clock, namespace=str(next(numbers)))

        def teardown(self):
            if hasattr(self, "cache"):
                self.cache.close()

        @rule(
            scope=scopes,
            many=st.lists(vectors.filter(any), min_size=1, max_size=12),
            cited=st.lists(sources),
            personal=st.sampled_from([False, False, False, True]),
        )
        def store(self, scope, many, cited, personal):
            for vector in many:
                answer = str(next(numbers))
                purged = self.missed.pop((scope, unit_vector(vector).tobytes()), set())
                is_stored = not personal and purged.isdisjoint(cited)
                assert self.cache.store(scope, "q", vector, answer, cited, personal) is is_stored
                if is_stored:
                    self.entries.append((scope, vector, answer, cited, self.clock.now()))

        @rule(scope=scopes, many=st.lists(vectors, min_size=1, max_size=4))
        def lookup(self, scope, many):
            for vector in many:
                best, expected = self.threshold, None
                for its_scope, its_vector, answer, _, stored_at in self.entries:
                    live = its_scope == scope and self.clock.now() - stored_at < TTL_S
                    if live and cosine(vector, its_vector) >= best:
                        best, expected = cosine(vector, its_vector), answer
                assert self.cache.lookup(scope, vector) == expected
                self.hits.append(expected is not None)
                if expected is None and any(vector):
                    self.missed[scope, unit_vector(vector).tobytes()] = set()

        @rule(source=sources)
        def purge(self, source):
            kept = [entry for entry in self.entries if source not in entry[3]]
            assert self.cache.invalidate_source(source) == len(self.entries) - len(kept)
            self.entries = kept
            for purged in self.missed.values():
                purged.add(source)

        @rule(seconds=st.sampled_from([0.5, 5, 10]))
        def wait(self, seconds):
            self.clock.seconds += seconds

        @invariant()
        def the_hit_rate_agrees(self):
            assert self.cache.hit_rate() == sum(self.hits) / max(len(self.hits), 1)

    run_machine(Machine, settings=settings(max_examples=25, stateful_step_count=25))
