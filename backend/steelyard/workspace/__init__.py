"""The user's tree: files, git, scratch copies and test commands."""
