"""From accepted findings to a proven patch."""
