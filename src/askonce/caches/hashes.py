"""Hashes for keys, the same in every process and release."""

from hashlib import sha256

from askonce.validation import canonical_json


def text_hash(text: str) -> str:
    """The SHA-256 of the text as it is: an embedder can tell any two spellings apart."""
    if not isinstance(text, str):
        raise ValueError(f"text must be a string, not {type(text).__name__}")
    return sha256(text.encode(errors="surrogatepass")).hexdigest()


def plan_hash(plan: object) -> str:
    """The SHA-256 of a JSON value, whatever the order of its keys."""
    return text_hash(canonical_json("plan", plan))
