"""Calls to the proxy, and replies that the mock provider can be told to give."""

PROVIDER_KEY = "sk-the-providers-own-key"
QUESTION = "How do I return a pair of shoes?"
REWORDED = "How do I return a pair of shoes please?"
CHAT, RESPONSES, MESSAGES = "/v1/chat/completions", "/v1/responses", "/v1/messages"


def body(question=QUESTION, **fields):
    return {"model": "small", "messages": [{"role": "user", "content": question}], **fields}


def chat(client, question=QUESTION, headers=None, **fields):
    return client.post(CHAT, json=body(question, **fields), headers=headers)


def is_hit(response):
    assert response.status_code == 200, response.text
    return response.headers["cache-status"] == "askonce; hit"


def replying(status, content, **headers):
    """A value for `Provider.respond`."""

    def respond(handler):
        handler.send_response(status)
        for name, value in headers.items():
            handler.send_header(name.replace("_", "-"), value)
        handler.end_headers()
        handler.wfile.write(content)

    return respond
