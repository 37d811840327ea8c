"""The proxy for OpenAI's and Anthropic's chat calls.

`route.py` takes a call, and hands it to the same `HttpCache` that the SDK wrappers use. First,
`headers.py` reads the caller's options. After a miss, `provider_state.py` checks what the call
refers to, and `upstream.py` sends it. *Upstream* is the provider that the settings name.
"""
