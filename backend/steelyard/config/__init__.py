"""Reads settings from flags, the environment and files."""
