import json
import sys

from llama_index.llms.anthropic import Anthropic
from llama_index.llms.openai import OpenAI, OpenAIResponses

for llm in (OpenAI("gpt-4o-mini"), OpenAIResponses("gpt-4o-mini"), Anthropic("claude-haiku-4-5")):
    print(json.dumps([llm.complete(question).text for question in sys.argv[1:]]))
