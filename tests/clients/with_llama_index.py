import json
import sys

from llama_index.llms.openai import OpenAI, OpenAIResponses


def completion(question):
    return OpenAI("gpt-4o-mini").complete(question).text


def streamed_completion(question):
    return "".join(piece.delta for piece in OpenAI("gpt-4o").stream_complete(question))


def response(question):
    return OpenAIResponses("gpt-4o-mini").complete(question).text


for ask in (completion, streamed_completion, response):
    print(json.dumps([ask(question) for question in sys.argv[1:]]))
