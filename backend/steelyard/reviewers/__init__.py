"""Specialists and roles: their rules, prompts and guidance."""
