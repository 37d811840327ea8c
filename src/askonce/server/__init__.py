"""`askonce serve`: the cache over HTTP, as a proxy, an API and a console. Needs the `serve` extra.

Start at `app.py`. Nothing here decides what is cached. Each route checks the caller's key, and then
calls the `AsyncSemanticCache` of that key's namespace.
"""
