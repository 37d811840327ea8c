"""Talking to Postgres: connections, statements, models, migrations and the local server."""
