import json
import sys

import litellm


def completion(messages):
    return litellm.completion("openai/gpt-4o-mini", messages).choices[0].message.content


def response(messages):
    return litellm.responses(messages, "openai/gpt-4o-mini").output_text


def streamed_message(messages):
    chunks = litellm.completion("anthropic/claude-haiku-4-5", messages, stream=True)
    return "".join(chunk.choices[0].delta.content or "" for chunk in chunks)


for ask in (completion, response, streamed_message):
    print(json.dumps([ask([{"role": "user", "content": question}]) for question in sys.argv[1:]]))
