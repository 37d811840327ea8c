"""The cache behind an OpenAI or Anthropic client, or a LangChain model."""

from askonce.integrations.options import Caching, caching

__all__ = ["Caching", "caching"]
