"""Learning from traffic, for a cache with a `wrong_hit_budget`. docs/learning.md has the method.

Start with `serving.py`, which decides one lookup, and `teaching.py`, which learns from one miss.
`learner.py` and `memory.py` hold their state, and `guards.py` says what learning never overrides.
`evidence.py`, `wording.py`, `risk.py`, `votes.py` and `audits.py` are the arithmetic, and touch no
database.
"""
