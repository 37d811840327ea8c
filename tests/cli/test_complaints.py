"""A complaint, handled from the command line with no knowledge of the application's context."""

import json

import pytest

from askonce import SemanticCache
from tests.support import ACME, WORDS, answer

pytestmark = pytest.mark.usefixtures("share_everything")

EMBEDDER = WORDS["embedder"]
BY_WORDS = ("--embedder", f"{__name__}:EMBEDDER", "--threshold", 0.7, "--no-check")
STORED, ASKED = "how much is the business plan", "how much is the enterprise plan"


def test_a_served_paraphrase_is_found_explained_and_reported(askonce, url):
    with SemanticCache(url=url, **WORDS) as cache:
        cache.warm(ACME, {STORED: answer("$20"), "who are you": answer()}, context="secret")
        hit, repeat = cache.get_many(ACME, [ASKED, STORED], context="secret")
    [entry] = json.loads(askonce("entries", "search", "ENTERPRISE", "--json").stdout)
    assert [(row["question"], row["hit_id"]) for row in entry["paraphrases"]] == [
        (ASKED, hit.hit_id)
    ]
    assert hit.hit_id in askonce("entries", "search", "enterprise").stdout
    for each in (hit, repeat):
        explained = askonce("explain", "--hit", each.hit_id, *BY_WORDS)
        assert f"Cosine   {each.similarity:.3f}" in explained.stdout
    askonce("explain", f"hi {ASKED}", "--entry", entry["id"], *BY_WORDS)

    refused = askonce("report-wrong", hit.hit_id, "--tenant", "globex", exits=2)
    assert "has no hit" in refused.stderr
    assert "Reported" in askonce("report-wrong", hit.hit_id, "--tenant", "acme").stdout
    explained = askonce("explain", f"hi {ASKED}", "--entry", entry["id"], *BY_WORDS, exits=1)
    assert "rewords one that was reported" in explained.stdout
    for arguments in (["q"], ["--entry", 1], ["q", "--entry", 10**30], ["--hit", "1-x"]):
        askonce("explain", *arguments, exits=2)
    askonce("explain", "--hit", hit.hit_id, "--tenant", "globex", exits=2)


def test_ask_prints_the_hit_id_and_follows_the_terms(askonce):
    ask = ("ask", "--scope", *ACME, *BY_WORDS)
    askonce(*ask, STORED, "--answer", "$20")
    hit_id = json.loads(askonce(*ask, ASKED, "--json").stdout)["hit_id"]
    assert hit_id in askonce(*ask, ASKED).stdout
    askonce("terms", "set", "Business", "Enterprise plan", "--tenant", "acme")
    assert askonce("terms", "list", "--tenant", "acme").stdout == "Business\nEnterprise plan\n"
    assert "distinct terms" in askonce(*ask, ASKED, exits=1).stdout
    askonce("terms", "clear", "--tenant", "acme")
    askonce(*ask, ASKED)
