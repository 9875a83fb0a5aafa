"""Getting the pinned datasets into the cache."""
