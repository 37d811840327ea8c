"""A made-up stream of questions, whose true answers and vectors the tests control.

A question names a topic and has four random words. Its vector is its topic's plus some noise.
"""

import random
import zlib

import numpy as np

from askonce.comparators import equal
from askonce.embedding import CallableEmbedder
from tests.support import ACME, answer

TOPICS = ["apples", "boots", "chairs", "drums", "easels", "forks"]
WORDS = """amber brisk calm dusty eager fancy gentle hollow icy jolly keen lofty mellow noble plain
quiet rustic smooth tidy vivid warm young zesty bold crisp deep early fresh grand humble""".split()  # noqa: SIM905


def _direction(text):
    vector = np.random.default_rng(zlib.crc32(text.encode())).normal(size=32)
    return vector / np.linalg.norm(vector)


def embed(text, topic=None):
    return _direction(topic or topic_of(text)) + 0.5 * _direction(text)


def topic_of(question):
    return question.split()[-1]


def questions(count, topics=TOPICS, seed=0):
    rng = random.Random(seed)
    return [
        f"tell me about {' '.join(rng.sample(WORDS, 4))} {topics[n % len(topics)]}"
        for n in range(count)
    ]


def generate(question):
    return answer(f"all about {topic_of(question)}", [topic_of(question)])


def ask_all(cache, texts, generate=generate, scope=ACME):
    """Ask each question, and let the cache learn from it before the next."""
    results = []
    for text in texts:
        results.append(cache.ask(scope, text, generate))
        if not results[-1].hit:
            cache.flush()
    return results


def hit_rate(cache, topics=TOPICS, scope=ACME):
    """Of new questions. Nothing is stored."""
    return np.mean([result.hit for result in cache.get_many(scope, questions(30, topics, 99))])


EMBEDDER = CallableEmbedder("topics", embed)
LEARNING = {
    "wrong_hit_budget": 0.05,
    "comparator": equal,
    "embedder": EMBEDDER,
    "check": False,
    "timeout_s": 30,
}
