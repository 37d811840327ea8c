"""Different callers never share, and one caller's changing signatures and tokens still hit.

Every cloud client here has made-up credentials and a loopback URL, so it looks nothing up.
"""

import base64
import itertools
import json

import anthropic
import openai
import pytest
from google.auth.credentials import Credentials

from askonce.integrations import caching
from tests.integrations.callers import EVERY, SDKS, Completions, Messages

QUESTION = "How do I return a pair of shoes?"
BEDROCK = {"sync": anthropic.AnthropicBedrock, "async": anthropic.AsyncAnthropicBedrock}
VERTEX = {"sync": anthropic.AnthropicVertex, "async": anthropic.AsyncAnthropicVertex}
AZURE = {"sync": openai.AzureOpenAI, "async": openai.AsyncAzureOpenAI}


def ways_to_log_in(name, url):
    return [
        {"api_key": name},
        {"default_headers": {"X-User-Id": name}},
        {"default_query": {"api_key": name}},
        {"http": {"headers": {"X-Auth-Token": name}}},
        {"http": {"cookies": {"login": name}}},
        {"http": {"cookies": {"AWSELBAuthSessionCookie-0": name}}},
        {"http": {"auth": (name, "password")}},
        {"base_url": url.replace("//", f"//{name}:password@")},
    ]


@pytest.mark.parametrize("kind", EVERY)
async def test_credentials_count_unless_users_share(kind, make_caller, provider, sql):
    url = provider.url if kind is Messages else f"{provider.url}/v1"
    callers = [
        make_caller(**{"base_url": url} | options)
        for name in ("ann-secret", "bob-secret")
        for options in ways_to_log_in(name, url)
    ]
    first = [await caller.ask(QUESTION) for caller in callers]
    assert len({said.text for said in first}) == len(callers)
    assert [await caller.ask(QUESTION) for caller in callers] == [
        (said.text, True, 0) for said in first
    ]
    with caching(share_across_users=True):
        assert len({(await caller.ask(QUESTION)).text for caller in callers}) == 1
    assert sql("SELECT id FROM askonce.entries AS entry WHERE entry::text ~ '-secret'") == []


@pytest.mark.parametrize("kind", SDKS)
async def test_a_header_that_auth_adds_counts(make_caller):
    users = ["ann"]

    def auth(request):
        request.headers["x-on-behalf-of"] = users[-1]
        return request

    caller = make_caller(http={"auth": auth})
    assert [(await caller.ask(QUESTION)).cached for _ in range(2)] == [False, True]
    users.append("bob")
    assert not (await caller.ask(QUESTION)).cached


@pytest.mark.parametrize("kind", EVERY)
async def test_a_cookie_from_the_providers_firewall_does_not_count(caller, provider):
    provider.reply_headers = {"set-cookie": "__cf_bm=random; path=/"}
    assert [(await caller.ask(QUESTION)).cached for _ in range(2)] == [False, True]
    await caller.ask("What is suede?")
    assert provider.headers[-1]["cookie"] == "__cf_bm=random"


@pytest.mark.parametrize("kind", [Messages])
async def test_bedrock_hits_for_the_same_access_key(make_caller, provider):
    def bedrock(key, secret):
        login = {"aws_access_key": key, "aws_secret_key": secret, "aws_region": "eu-west-1"}
        return make_caller(clients=BEDROCK, base_url=provider.url, **login)

    caller = bedrock("AKIAANN", "right")
    assert await caller.stream(QUESTION) == ("This is answer 1.", False, 0)
    assert provider.headers[0]["authorization"].startswith("AWS4-HMAC-SHA256")
    assert await caller.ask(f"So {QUESTION}") == ("This is answer 1.", True, 0)
    assert await bedrock("AKIAANN", "right").stream(QUESTION) == ("This is answer 1.", True, 0)
    assert not (await caller.ask(QUESTION, model="large")).cached
    assert not (await bedrock("AKIABOB", "right").ask(QUESTION)).cached
    assert not (await bedrock("AKIAANN", "wrong").ask(QUESTION)).cached
    provider.ending = "dropped"
    assert not any([(await caller.stream("What is suede?")).cached for _ in range(2)])


class RotatingCredentials(Credentials):
    expired = True
    _numbers = itertools.count()

    def __init__(self, email=None):
        super().__init__()
        self.service_account_email = email

    def refresh(self, request):
        self.token = f"token-{next(self._numbers)}"


@pytest.mark.parametrize("kind", [Messages])
async def test_vertex_hits_for_the_same_account(make_caller, provider):
    def vertex(**login):
        place = {"region": "europe-west1", "project_id": "shop", "base_url": provider.url}
        return make_caller(clients=VERTEX, **place, **login)

    assert not (await vertex(credentials=RotatingCredentials("ann@shop")).stream(QUESTION)).cached
    caller = vertex(credentials=RotatingCredentials("ann@shop"))
    assert (
        await caller.ask(QUESTION)
        == await caller.stream(QUESTION)
        == ("This is answer 1.", True, 0)
    )
    for login in [
        {"credentials": RotatingCredentials("bob@shop")},
        {"credentials": RotatingCredentials()},
        {"credentials": RotatingCredentials()},
        {"access_token": "ann"},
        {"access_token": "bob"},
    ]:
        caller = vertex(**login)
        assert [(await caller.ask(QUESTION)).cached for _ in range(2)] == [False, True]


@pytest.mark.parametrize("kind", [Completions])
async def test_azure_hits_for_the_same_holder_of_its_own_tokens(make_caller, provider, monkeypatch):
    numbers, holders = itertools.count(), ["ann"]

    def token():
        claims = {"sub": holders[-1], "exp": next(numbers), "uti": next(numbers)}
        return f"head.{base64.urlsafe_b64encode(json.dumps(claims).encode()).decode()}.signature"

    monkeypatch.delenv("OPENAI_BASE_URL")
    caller = make_caller(
        clients=AZURE, azure_endpoint=provider.url, api_version="1", azure_ad_token_provider=token
    )
    assert [(await caller.ask(QUESTION)).cached for _ in range(2)] == [False, True]
    passed_on = {"Authorization": f"Bearer {token()}"}  # which only the provider can verify
    assert not (await caller.ask(QUESTION, extra_headers=passed_on)).cached
    holders.append("bob")
    assert not (await caller.ask(QUESTION)).cached
