"""How operations run: blocking or async, on threads, in the background, and after failures.

An operation is a generator that does one of the caches' jobs. Start with `steps.py`.
"""
