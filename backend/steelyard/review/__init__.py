"""From code to a stored review."""
