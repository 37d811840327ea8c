"""What every cache needs besides its lookups: counters, leases, expiry and eviction."""
