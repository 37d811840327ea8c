"""What the semantic cache and the three caches share. Start with `backend.py`."""
