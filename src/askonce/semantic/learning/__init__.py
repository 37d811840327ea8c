"""Learning from traffic, for a cache with a `wrong_hit_budget`. docs/learning.md has the method.

Start with `serving.py`, which decides one lookup, and `teaching.py`, which learns from one miss.
`learner.py` and `memory.py` hold their state. `evidence.py`, `risk.py` and `votes.py` are the
arithmetic, and touch no database.
"""
