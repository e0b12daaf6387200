"""Each module has a `router`, which is mounted under /api/v1."""
