"""From verdicts to trust, and from trust to a ranking."""
