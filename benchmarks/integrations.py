"""Times a repeat through each integration, beside `get` on the same cache."""

import asyncio
import uuid

import anthropic
import click
import openai
from langchain_core.caches import InMemoryCache
from langchain_openai import ChatOpenAI

from askonce import Answer, AsyncSemanticCache, SemanticCache, make_scope
from askonce.integrations.anthropic import wrap as wrap_anthropic
from askonce.integrations.langchain import LangChainCache
from askonce.integrations.openai import wrap as wrap_openai
from benchmarks.timing import race
from tests.integrations.provider import serving

SCOPE = make_scope("acme", "en", "v1")
SYSTEM = "You answer questions for a shoe shop, briefly and politely. " * 10
ANSWER = "Send them back within 30 days, in the box that they came in. " * 10
QUESTION = "How do I return a pair of shoes?"
USER = [{"role": "user", "content": QUESTION}]
CHAT = [{"role": "system", "content": SYSTEM}, *USER]


def contenders(cache, awaited):
    gpt = wrap_openai((openai.AsyncOpenAI if awaited else openai.OpenAI)(), cache, SCOPE)
    claude = (anthropic.AsyncAnthropic if awaited else anthropic.Anthropic)()
    claude = wrap_anthropic(claude, cache, SCOPE)
    calls = {"get": _call(awaited, cache.get, SCOPE, QUESTION)}
    for name, resource, request in [
        ("OpenAI chat completions", gpt.chat.completions, {"messages": CHAT}),
        ("OpenAI responses", gpt.responses, {"instructions": SYSTEM, "input": QUESTION}),
        (
            "Anthropic messages",
            claude.messages,
            {"system": SYSTEM, "messages": USER, "max_tokens": 500},
        ),
    ]:
        calls[name] = _call(awaited, resource.create, model="small", **request)
        calls[f"{name}, streamed"] = _call(
            awaited, resource.create, model="small", stream=True, **request
        )
    for name, llm_cache in [
        ("LangChain", LangChainCache(cache, SCOPE)),
        ("LangChain on its own InMemoryCache", InMemoryCache()),
    ]:
        model = ChatOpenAI(model="small", cache=llm_cache)
        calls[name] = _call(awaited, model.ainvoke if awaited else model.invoke, CHAT)
    return calls


def _call(awaited, function, *args, **options):
    """A stream is read to its end."""

    def blocking():
        reply = function(*args, **options)
        return list(reply) if "stream" in options else reply

    async def awaiting():
        reply = await function(*args, **options)
        return [event async for event in reply] if "stream" in options else reply

    return awaiting if awaited else blocking


async def medians(url, provider, repeats):
    namespace = f"benchmark-{uuid.uuid4()}"
    columns = []
    with SemanticCache(url=url, namespace=namespace) as blocking:
        blocking.warm(SCOPE, {QUESTION: Answer(ANSWER, sources=[], personal=False)})
        async with AsyncSemanticCache(url=url, namespace=namespace) as awaited:
            for cache in (blocking, awaited):
                calls = contenders(cache, cache is awaited)
                await race("filling", calls, [()], warm_up=False)
                sent = len(provider.requests)
                figures = await race("a repeat", calls, [()] * repeats)
                assert len(provider.requests) == sent, "a repeat missed"
                columns.append({figure.contender: figure.value for figure in figures})
        blocking.erase_tenant(SCOPE[0])
    return columns


@click.command()
@click.option("--url", help="A migrated database. Default: $ASKONCE_DATABASE_URL.")
@click.option("--repeats", default=600, type=click.IntRange(200), show_default=True)
def main(url, repeats):
    """Print a Markdown table of medians in µs, and of what each call adds to `get`."""
    with serving() as provider:
        provider.say = lambda _: ANSWER
        columns = asyncio.run(medians(url, provider, repeats))
    click.echo("| A repeat through | Sync | Over `get` | Async | Over `get` |")
    click.echo("|---|--:|--:|--:|--:|")
    for name in columns[0]:
        cells = (f"{times[name]:,.0f} | {times[name] - times['get']:,.0f}" for times in columns)
        click.echo(f"| {name} | {' | '.join(cells)} |")


if __name__ == "__main__":
    main()
