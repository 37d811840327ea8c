"""Finding the stored vectors that are nearest to a question's vector. Start with `nearest.py`."""
