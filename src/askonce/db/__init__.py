"""Everything that talks to Postgres. The tables are in `models.py`, and the functions in `sql/`.

A `Statement` goes to `Database`, which takes a `Connection` from its `Pool` and runs it there.
"""
