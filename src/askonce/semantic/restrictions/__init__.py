"""What a tenant forbids the cache to serve: its reports of wrong hits, and its distinct terms."""
