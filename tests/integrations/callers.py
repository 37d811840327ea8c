"""One way to call every integration, blocking or async, so that a test can run through each."""

import inspect
import ssl
from typing import NamedTuple

import anthropic
import openai
from langchain_openai import ChatOpenAI

from askonce.integrations import anthropic as cached_anthropic
from askonce.integrations import openai as cached_openai
from askonce.integrations.langchain import LangChainCache

_TLS = ssl.create_default_context()  # or each client would take 30 ms to load its own


class Said(NamedTuple):
    text: str
    cached: bool
    tokens: int


async def settled(value):
    return await value if inspect.isawaitable(value) else value


async def each(stream):
    if hasattr(stream, "__aiter__"):
        async for event in stream:
            yield event
    else:
        for event in stream:
            yield event


def conversation(question, history=()):
    asked = [] if question is None else [{"role": "user", "content": question}]
    return [*history, *asked]


class _Sdk:
    def __init__(self, api, cache, scope, http=None, clients=None, **options):
        make_http = (
            self.sdk.DefaultHttpxClient if api == "sync" else self.sdk.DefaultAsyncHttpxClient
        )
        self.http = make_http(verify=_TLS, **http or {})
        options = {"max_retries": 0, "http_client": self.http} | options
        self.plain = (clients or self.clients)[api](**options)
        self.client = self.wrap(self.plain, cache, scope)

    async def create(self, question, history=(), **options):
        return await settled(self.resource.create(**self.arguments(question, history) | options))

    async def ask(self, question, history=(), **options):
        reply = await self.create(question, history, **options)
        return Said(self.text(reply), getattr(reply, "cached", False), self.tokens(reply.usage))

    async def stream(self, question, **options):
        stream = await self.create(question, stream=True, **options)
        events = [event async for event in each(stream)]
        cached = all(getattr(event, "cached", False) for event in events)
        return Said("".join(map(self.piece, events)), cached, 0)

    async def close(self):
        await settled(self.client.close())


class Completions(_Sdk):
    clients = {"sync": openai.OpenAI, "async": openai.AsyncOpenAI}  # noqa: RUF012
    sdk, wrap = openai, staticmethod(cached_openai.wrap)
    reply_type = openai.types.chat.ChatCompletion
    format_keyword = "response_format"

    @property
    def resource(self):
        return self.client.chat.completions

    def arguments(self, question, history=()):
        return {"model": "small", "messages": conversation(question, history)}

    def text(self, reply):
        return reply.choices[0].message.content

    def tokens(self, usage):
        return usage.total_tokens

    def piece(self, chunk):
        return "".join(choice.delta.content or "" for choice in chunk.choices)

    def parsed(self, reply):
        return reply.choices[0].message.parsed

    def final(self, helper):
        return helper.get_final_completion()

    def user(self, name):
        return {"user": name}

    def json_format(self, schema):
        wanted = {"type": "json_schema", "json_schema": {"name": "n", "schema": schema}}
        return {"extra_body": {"response_format": wanted}}

    def image(self, text, url):
        return [{"type": "text", "text": text}, {"type": "image_url", "image_url": {"url": url}}]

    def tool_turn(self):
        call = {"id": "c1", "type": "function", "function": {"name": "f", "arguments": "{}"}}
        return [
            {"role": "assistant", "content": "", "tool_calls": [call]},
            {"role": "tool", "tool_call_id": "c1", "content": "shipped"},
        ]


class Responses(Completions):
    reply_type = openai.types.responses.Response
    format_keyword = "text_format"

    @property
    def resource(self):
        return self.client.responses

    def arguments(self, question, history=()):
        bare = isinstance(question, str) and not history
        return {"model": "small", "input": question if bare else conversation(question, history)}

    def text(self, reply):
        return reply.output_text

    def piece(self, event):
        return event.delta if event.type == "response.output_text.delta" else ""

    def parsed(self, reply):
        return reply.output_parsed

    def final(self, helper):
        return helper.get_final_response()

    def user(self, name):
        return {"safety_identifier": name}

    def json_format(self, schema):
        return {"text": {"format": {"type": "json_schema", "name": "n", "schema": schema}}}

    def image(self, text, url):
        return [{"type": "input_text", "text": text}, {"type": "input_image", "image_url": url}]

    def tool_turn(self):
        return [
            {"type": "function_call", "call_id": "c1", "name": "f", "arguments": "{}"},
            {"type": "function_call_output", "call_id": "c1", "output": "shipped"},
        ]


class Messages(_Sdk):
    clients = {"sync": anthropic.Anthropic, "async": anthropic.AsyncAnthropic}  # noqa: RUF012
    sdk, wrap = anthropic, staticmethod(cached_anthropic.wrap)
    reply_type = anthropic.types.Message
    format_keyword = "output_format"

    @property
    def resource(self):
        return self.client.messages

    def arguments(self, question, history=()):
        return {"model": "small", "max_tokens": 100, "messages": conversation(question, history)}

    def text(self, reply):
        return "".join(block.text for block in reply.content if block.type == "text")

    def tokens(self, usage):
        return usage.input_tokens + usage.output_tokens

    def piece(self, event):
        return getattr(event.delta, "text", "") if event.type == "content_block_delta" else ""

    def parsed(self, reply):
        return reply.parsed_output

    def final(self, helper):
        return helper.get_final_message()

    def user(self, name):
        return {"metadata": {"user_id": name}}

    def json_format(self, schema):
        return {"output_config": {"format": {"type": "json_schema", "schema": schema}}}

    def image(self, text, url):
        picture = {"type": "image", "source": {"type": "url", "url": url}}
        return [picture, {"type": "text", "text": text}]

    def tool_turn(self):
        call = {"type": "tool_use", "id": "c1", "name": "f", "input": {}}
        result = {"type": "tool_result", "tool_use_id": "c1", "content": "shipped"}
        return [
            {"role": "assistant", "content": [call]},
            {"role": "user", "content": [result, {"type": "text", "text": "Go on."}]},
        ]


class LangChain:
    user, image, tool_turn = Completions.user, Completions.image, Completions.tool_turn
    json_format = Completions.json_format

    def __init__(self, api, cache, scope, http=None, **options):
        cache = LangChainCache(cache, scope)
        options["http_client"] = openai.DefaultHttpxClient(verify=_TLS, **http or {})
        options["http_async_client"] = openai.DefaultAsyncHttpxClient(verify=_TLS, **http or {})
        self.model = ChatOpenAI(model="small", max_retries=0, cache=cache, **options)
        self._method = "invoke" if api == "sync" else "ainvoke"

    async def invoke(self, model, messages, /, **options):
        return await settled(getattr(model, self._method)(messages, **options))

    async def ask(self, question, history=(), **options):
        reply = await self.invoke(self.model, conversation(question, history), **options)
        cached = reply.response_metadata.get("cached", False)
        return Said(reply.text, cached, reply.usage_metadata["total_tokens"])

    async def close(self):
        self.model.http_client.close()
        await self.model.http_async_client.aclose()


SDKS = [Completions, Responses, Messages]
EVERY = [*SDKS, LangChain]
