"""A code reviewer that learns what a team cares about."""
