import json
import sys

from pydantic_ai import Agent

for model in (
    "openai-chat:gpt-5-mini",
    "openai-responses:gpt-5-mini",
    "anthropic:claude-haiku-4-5",
):
    agent = Agent(model, instructions="You answer for a shoe shop.")
    print(json.dumps([agent.run_sync(question).output for question in sys.argv[1:]]))
