"""Where the three caches keep their bytes: in memory, in Postgres, in both, or nowhere."""
