import gzip
import time

import pytest

from tests.server.proxy.calls import PROVIDER_KEY, chat, is_hit, replying
from tests.server.running import in_thread


@pytest.mark.parametrize("stream", [False, True])
def test_an_error_arrives_unchanged_and_is_not_stored(client, provider, stream):
    error = b'{"error":  {"message": "Slow down."}}'
    provider.respond = replying(429, gzip.compress(error), content_encoding="gzip", retry_after="7")
    refused = chat(client, stream=stream)
    assert (refused.status_code, refused.content) == (429, error)
    assert refused.headers["retry-after"] == "7"
    provider.respond = None
    assert not is_hit(chat(client, stream=stream))


def test_the_providers_key_never_reaches_a_caller(client, provider):
    quoting = f'data: {{"error": "Wrong key: {PROVIDER_KEY}"}}\n\n'.encode()

    def in_two_pieces(handler):
        replying(200, quoting[:35], content_type="text/event-stream")(handler)
        time.sleep(0.05)
        handler.wfile.write(quoting[35:])

    for provider.respond in (replying(401, quoting, x_key=PROVIDER_KEY), in_two_pieces):
        response = chat(client, stream=True)
        assert response.content == b'data: {"error": "Wrong key: [hidden]"}\n\n'
        assert PROVIDER_KEY not in str(response.headers)


def test_the_providers_cookies_and_account_are_not_passed_back(client, provider):
    provider.reply_headers = {"set-cookie": "a=1", "openai-organization": "x", "x-request-id": "1"}
    passed_back = set(provider.reply_headers) & set(chat(client).headers)
    assert passed_back == {"x-request-id"}


def test_a_redirect_is_neither_followed_nor_passed_on(client, provider):
    provider.respond = replying(307, b"", location=f"{provider.url}/moved/chat/completions")
    response = chat(client)
    assert (response.status_code, len(provider.requests)) == (502, 1)
    assert "location" not in response.headers


def test_a_provider_that_hangs_up_or_is_silent_gives_a_gateway_error(shared_url, provider, tenant):
    with (
        in_thread(shared_url, openai_url=provider.url, upstream_timeout_s=0.3) as proxy,
        proxy.client(proxy.key(tenant)) as client,
    ):
        provider.respond = lambda _: None
        assert chat(client).status_code == 502
        provider.respond = lambda handler: handler.connection.recv(1)
        assert chat(client).status_code == 504
        assert "authorization" not in provider.headers[0]
        assert "--anthropic-url" in client.post("/v1/messages", json={}).text
