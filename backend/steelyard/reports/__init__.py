"""Reviews rendered for people and programs."""
