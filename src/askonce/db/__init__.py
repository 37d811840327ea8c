"""Everything that talks to Postgres. The tables are in `models.py`."""
