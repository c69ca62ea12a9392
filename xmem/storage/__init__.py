"""The SQL store, which is the only truth, and the indexes derived from it."""
