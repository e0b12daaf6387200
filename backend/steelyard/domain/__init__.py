"""The typed records that every other layer shares. No I/O."""
