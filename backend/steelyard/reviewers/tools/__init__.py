"""Outside tools, as reviewers."""
