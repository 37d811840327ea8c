import os
import subprocess
import sys

import openai
import pytest

from askonce import SemanticCache
from askonce.integrations import anthropic, caching
from askonce.integrations.langchain import LangChainCache
from askonce.integrations.openai import wrap
from tests.integrations.callers import EVERY
from tests.support import ACME, WORDS

ASK_THROUGH_EACH = """
import asyncio, sys
from askonce import SemanticCache
from tests.integrations.callers import EVERY
from tests.support import ACME, WORDS

cache = SemanticCache(url=sys.argv[1], **WORDS)
for kind in EVERY:
    caller = kind("sync", cache, ACME)
    asyncio.run(caller.ask("What is suede?", extra_body=dict.fromkeys(set("abcd"))))
"""


async def test_a_process_with_another_hash_seed_shares_the_entries(url, provider, pytestconfig):
    subprocess.run(
        [sys.executable, "-c", ASK_THROUGH_EACH, url],
        env=os.environ | {"PYTHONHASHSEED": "4711"},
        cwd=pytestconfig.rootpath,
        check=True,
    )
    with SemanticCache(url=url, **WORDS) as cache:
        for number, kind in enumerate(EVERY, 1):
            caller = kind("sync", cache, ACME)
            said = await caller.ask("What is suede?", extra_body=dict.fromkeys("abcd"))
            assert said == (f"This is answer {number}.", True, 0)


def test_a_wrong_set_up_raises(url, provider):
    with SemanticCache(url=url, **WORDS) as cache, openai.OpenAI() as client:
        with pytest.raises(ValueError, match="make_scope"):
            wrap(client, cache, "acme")
        with pytest.raises(ValueError, match="expected an Anthropic"):
            anthropic.wrap(client, cache, ACME)
        with pytest.raises(ValueError, match="must be a SemanticCache"):
            LangChainCache(ACME, cache)


@pytest.mark.parametrize(
    "options",
    [{"sources": "returns"}, {"ttl_s": -1}, {"personal": "no"}, {"question": 1}, {"scope": "a"}],
)
def test_bad_options_raise(options):
    with pytest.raises(ValueError, match=next(iter(options))), caching(**options):
        pass
