"""Merging, scoring and learning. No I/O."""
