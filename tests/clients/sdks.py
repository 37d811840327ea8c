import json
import sys

from anthropic import Anthropic
from openai import OpenAI

gpt, claude = OpenAI(), Anthropic()


def completion(messages):
    return gpt.chat.completions.create(model="small", messages=messages).choices[0].message.content


def response(messages):
    with gpt.responses.stream(model="small", input=messages) as stream:
        return stream.get_final_response().output_text


def message(messages):
    return claude.messages.create(model="small", max_tokens=99, messages=messages).content[0].text


for ask in (completion, response, message):
    print(json.dumps([ask([{"role": "user", "content": question}]) for question in sys.argv[1:]]))
